#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/distributed/communicator.h"
#include "core/runtime/planner.h"
#include "core/runtime/store.h"

namespace passl {

/// A graph made ready to run: its kernels prepared and its activations placed in one arena.
class Program {
 public:
  /// Allocates no tensor yet, so that the cost can be reported first. The arguments must outlive
  /// the program; only a graph with collectives needs the communicators.
  Program(Backend& backend, const Graph& graph, Communicator* communicator = nullptr,
          Communicator* stages = nullptr);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  size_t arena_bytes() const { return plan_.bytes; }
  bool is_empty() const { return nodes_.empty(); }
  /// What its collectives send to other ranks, if sums and gathers go round a ring.
  size_t sent_bytes() const { return sent_bytes_; }

  /// Allocates the arena and fixes every address.
  void bind(const Store& store);
  /// The same in an arena that other programs may use between runs of this one.
  void bind(const Store& store, std::byte* arena);
  /// Replays the kernels.
  void run() const;

  /// Binds it once more, to variables wherever `locate` says. The result replays it there.
  std::function<void()> bound(const std::function<std::byte*(Home)>& locate, std::byte* arena);

 private:
  Backend& backend_;
  const Graph& graph_;
  std::vector<const Node*> nodes_;
  std::vector<Kernel> kernels_;
  Plan plan_;
  size_t sent_bytes_ = 0;
  std::optional<Buffer> arena_;
  std::map<int, Buffer> constants_;  // by value
  std::function<void()> replay_;
};

}  // namespace passl
