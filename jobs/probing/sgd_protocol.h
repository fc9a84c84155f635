#pragma once

#include <set>

#include "eval/features/examples.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/probing/probe_data.h"
#include "jobs/probing/probe_scores.h"
#include "jobs/probing/probe_settings.h"

/// The linear evaluation that the papers report, which `passl_probe --sgd` runs.
namespace passl {

/// Parses a YAML list of transforms. Error messages name `origin` as the source of the text.
TransformList parse_augment(const std::string& yaml, const std::string& origin,
                            const ViewFormat& format);

/// Trains linear classifiers by SGD on a frozen backbone, which sees freshly augmented images in
/// every epoch. Each rank encodes a shard of each batch. The features are then gathered, and all
/// ranks take the same step.
class SgdProtocol {
 public:
  /// Checks the settings. All arguments must outlive this object.
  SgdProtocol(FeatureExtractor& extractor, const ProbeData& data, const SgdSettings& settings);

  /// `known` holds the features of the training images without augmentation, and `samples` has the
  /// index of the image in each of its rows. All ranks must call it.
  SgdScores run(const Examples& known, std::span<const int64_t> samples, const Examples& val,
                uint64_t seed);

 private:
  /// Two classifiers for each learning rate, each [classes, features + 1].
  struct Classifiers {
    std::vector<Matrix> on_all;            // these give the scores
    std::vector<Matrix> without_held_out;  // these choose the rate
  };

  Classifiers train(const std::set<int64_t>& held_out, uint64_t seed);

  FeatureExtractor& extractor_;
  const ProbeData& data_;
  const SgdSettings& settings_;
  ProcessGroup& process_group_;
  int64_t batch_size_;
  TransformList augment_;
};

}  // namespace passl
