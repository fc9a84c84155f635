#include "backends/cuda/cudnn/engines.h"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/core.h>

namespace passl::cuda {
namespace {

std::string name_of(const Descriptor& configuration, int64_t number) {
  std::map<int, int64_t> knobs;  // cuDNN lists them in no fixed order
  for (const Descriptor& knob : configuration.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                                    CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)) {
    knobs[knob.enumerators(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE).at(0)] =
        knob.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
  }
  std::string name = std::to_string(number);
  for (const auto& [knob, value] : knobs) name += fmt::format(" k{}={}", knob, value);
  return name;
}

/// Describes an engine, or returns nothing if the settings forbid it.
std::optional<Engine> examine(const Descriptor& configuration, DType dtype,
                              const GpuSettings& settings) {
  const Descriptor engine =
      configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
  const auto notes =
      engine.enumerators(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  const auto has = [&](cudnnBackendNumericalNote_t note) {
    return std::ranges::count(notes, note) > 0;
  };
  const bool uses_tf32 = dtype == DType::f32 && has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if ((uses_tf32 && !settings.tf32) || has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      (settings.deterministic && has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC))) {
    return std::nullopt;
  }
  // Coarse engines are kept as a last resort. Past 2^31 elements cuDNN splits the batch, and every
  // fast engine then adds the parts in 16 bits.
  const bool is_coarse = has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
                         has(CUDNN_NUMERICAL_NOTE_FFT) || has(CUDNN_NUMERICAL_NOTE_WINOGRAD);
  const int64_t number = engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
  const auto behaviour =
      engine.enumerators(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
  return Engine{
      .configuration = configuration,
      .name = name_of(configuration, number),
      .grade = number == 0 ? Engine::generic : (is_coarse ? Engine::coarse : Engine::good),
      .uses_tensor_cores = has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
      .is_compiled_at_run_time =
          std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0};
}

}  // namespace

std::vector<Engine> suitable_engines(const Descriptor& graph, DType dtype,
                                     const GpuSettings& settings) {
  std::vector<Engine> engines;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
    if (const cudnnStatus_t status = heuristics.try_finalize(); status != CUDNN_STATUS_SUCCESS) {
      if (mode == CUDNN_HEUR_MODE_FALLBACK && engines.empty()) check(status, "its heuristics");
      continue;
    }
    for (const Descriptor& configuration :
         heuristics.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)) {
      std::optional<Engine> engine = examine(configuration, dtype, settings);
      if (!engine || std::ranges::count(engines, engine->name, &Engine::name) > 0) continue;
      engine->is_fallback = mode == CUDNN_HEUR_MODE_FALLBACK;
      engines.push_back(*engine);
    }
  }
  std::ranges::stable_sort(engines, {}, &Engine::grade);
  // For a few 16-bit problems, cuDNN ranks an engine without tensor cores first. That engine can
  // still win the timing.
  const auto fast = std::ranges::find_if(engines, [&](const Engine& engine) {
    return dtype != DType::f32 && engine.uses_tensor_cores && engine.grade == engines[0].grade;
  });
  if (fast != engines.end()) std::rotate(engines.begin(), fast, fast + 1);
  return engines;
}

}  // namespace passl::cuda
