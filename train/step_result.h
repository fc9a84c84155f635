// What the host learns from one training step.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace passl {

/// Samples are taken from this many images at the start of the global batch.
constexpr int64_t kSampledImages = 128;

/// The rows of a matrix that belong to the sampled images which this rank holds. It may hold none.
struct Sample {
  int64_t columns = 0;
  std::vector<double> values{};  // [rows, columns]
};

struct StepResult {
  double loss = 0;
  double gradient_norm = 0;  // before clipping
  double rate = 0;
  /// If this is false, some value was not finite, and the step changed no state.
  bool committed = false;
  /// The backbone's features, and then any embedding that the method watches. It is empty unless
  /// Trainer::sample_when asks for this step.
  std::vector<Sample> samples{};
  /// With an asynchronous server, how many updates were made while this gradient was computed.
  int64_t staleness = 0;
  /// With an asynchronous server, how many gradients have been dropped so far as too stale.
  int64_t dropped = 0;
  /// The scale that the next step will use, or 0 if the loss is not scaled.
  double loss_scale = 0;

  /// Whether the step was skipped only because the scaled gradient did not fit fp16.
  bool overflowed() const { return !committed && loss_scale > 0 && std::isfinite(loss); }
};

/// What Trainer::diagnose blames if the batch statistics and the loss were all finite.
constexpr const char* kFaultyGradient = "the gradient";

}  // namespace passl
