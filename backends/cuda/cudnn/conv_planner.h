#pragma once

// Autotuning of convolutions.

#include <map>
#include <optional>

#include "backends/cuda/cudnn/conv_plan.h"
#include "backends/cuda/cudnn/engine_cache.h"

namespace passl::cuda {

/// Chooses one of cuDNN's engines for each distinct convolution, once. It prefers an engine that it
/// was told to adopt, and then the one in the machine's cache. Otherwise it times cuDNN's first few
/// engines and takes the fastest.
class ConvPlanner {
 public:
  ConvPlanner(const Device& device, const cudaDeviceProp& properties, const GpuSettings& settings);
  ConvPlanner(const ConvPlanner&) = delete;
  ConvPlanner& operator=(const ConvPlanner&) = delete;
  ~ConvPlanner();

  /// The plan lasts as long as the planner.
  const ConvPlan& plan(const ConvProblem& problem);
  /// Returns the plans made so far, keyed by the descriptions of their problems.
  const std::map<std::string, ConvPlan>& plans() const { return plans_; }

  cudnnHandle_t handle() const { return handle_.get(); }

  void adopt(const EngineChoices& choices) { choices_ = choices; }
  const EngineChoices& choices() const { return choices_; }

 private:
  struct Trial {
    ConvPlan plan;
    double seconds;  // infinite if the GPU had too little memory to run it
  };

  ConvPlan choose(const ConvProblem& problem);
  std::optional<ConvPlan> plan_by_name(const std::vector<Engine>& engines,
                                       const std::optional<std::string>& name) const;
  Trial fastest(const ConvProblem& problem, const std::vector<Engine>& engines) const;
  void stop_after_a_fault(const Engine& engine, const char* reason) const;

  Device device_;
  GpuSettings settings_;
  std::string key_prefix_;  // all that a choice depends on, apart from the problem
  Owned<cudnnHandle_t> handle_;
  EngineCache cache_;
  EngineChoices choices_;
  std::map<std::string, ConvPlan> plans_;
};

}  // namespace passl::cuda
