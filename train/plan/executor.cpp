#include "train/plan/executor.h"

#include <algorithm>

namespace passl {
namespace {

class SequentialExecutor final : public Executor {
 public:
  SequentialExecutor(std::vector<Pass> passes, Backend& backend, const Communicators& communicators)
      : passes_(std::move(passes)) {
    for (const Pass& pass : passes_)
      programs_.push_back(std::make_unique<Program>(backend, *pass.graph, communicators));
  }

  size_t arena_bytes() const override {
    size_t largest = 0;
    for (const auto& program : programs_) largest = std::max(largest, program->arena_bytes());
    return largest;
  }

  size_t sent_bytes() const override {
    size_t bytes = 0;
    for (size_t i = 0; i < passes_.size(); ++i)
      bytes += passes_[i].repeats * programs_[i]->sent_bytes();
    return bytes;
  }

  void bind(const Store& store, std::byte* arena) override {
    for (const auto& program : programs_) program->bind(store, arena);
  }

  void run() override {
    for (size_t i = 0; i < passes_.size(); ++i) {
      if (programs_[i]->is_empty()) continue;
      for (int64_t repeat = 0; repeat < passes_[i].repeats; ++repeat) programs_[i]->run();
    }
  }

 private:
  std::vector<Pass> passes_;
  std::vector<std::unique_ptr<Program>> programs_;  // one for each pass
};

}  // namespace

std::unique_ptr<Executor> make_sequential_executor(std::vector<Pass> passes, Backend& backend,
                                                   const Communicators& communicators) {
  return std::make_unique<SequentialExecutor>(std::move(passes), backend, communicators);
}

}  // namespace passl
