#pragma once

#include <span>

#include "eval/numerics/matrix.h"
#include "eval/probes/predictions.h"

/// A fitted linear classifier on the host, and the calibration of its confidences.
namespace passl {

struct LinearHead {
  Matrix weights{};  // [classes, features]
  std::vector<float> biases{};

  int64_t classes() const { return std::ssize(biases); }

  /// Returns the softmax of one image's logits.
  std::vector<double> probabilities(std::span<const float> features) const;

  /// Scales the logits so that the confidences match the accuracy of `held_out`, which are this
  /// head's answers, with their probabilities, for images that it was not fitted to. No answer
  /// changes. Returns the temperature, by which the logits were divided (Guo et al., 2017).
  double calibrate(const Predictions& held_out);
};

}  // namespace passl
