#pragma once

// Turns a graph into a sequence of kernel launches that can be replayed at every step.

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "core/distributed/communicator.h"
#include "core/runtime/planner.h"
#include "core/runtime/store.h"

namespace passl {

/// A graph that is ready to run: its kernels are prepared, and its temporary tensors have offsets
/// in one arena.
class Program {
 public:
  /// Prepares and plans, but allocates no tensor yet, so that the caller can check the memory
  /// first. The arguments must outlive the program. Only a graph with collectives needs
  /// communicators.
  Program(Backend& backend, const Graph& graph, const Communicators& communicators = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  size_t arena_bytes() const { return plan_.bytes; }
  bool is_empty() const { return nodes_.empty(); }
  /// Returns the bytes that one run sends to other ranks, assuming ring algorithms for sums and
  /// gathers.
  size_t sent_bytes() const { return sent_bytes_; }

  /// Allocates the arena and fixes every address.
  void bind(const Store& store);
  /// Fixes every address in the caller's arena, which other programs may use between runs of this
  /// one.
  void bind(const Store& store, std::byte* arena);
  /// Replays the kernels.
  void run() const;

  /// Returns a function that runs the program with its variables wherever `locate` says. It can be
  /// called several times, and leaves the binding that `run` uses alone.
  std::function<void()> bound(const std::function<std::byte*(Home)>& locate, std::byte* arena);

 private:
  Kernel prepare(const Node& node, const Communicators& communicators);

  Backend& backend_;
  const Graph& graph_;
  std::vector<const Node*> nodes_;
  std::list<Node> folded_;  // those of `nodes_` that stand for two of the graph's
  std::vector<Kernel> kernels_;
  Plan plan_;
  size_t sent_bytes_ = 0;
  std::optional<Buffer> arena_;
  std::map<int, Buffer> constants_;  // keyed by value id
  std::function<void()> replay_;
};

}  // namespace passl
