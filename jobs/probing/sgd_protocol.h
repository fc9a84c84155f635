#pragma once

#include <array>
#include <set>

#include "eval/probes/scores.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/probing/probe_data.h"

namespace passl {

/// From a list of transforms. Errors name `origin`.
TransformList parse_augment(const std::string& yaml, const std::string& origin,
                            const ViewFormat& format);

struct SgdSettings {
  int64_t epochs = 100;
  int64_t batch_size = 256;  // over all ranks
  /// For a batch of 256, and in proportion for another. The papers' lie between 0.1 and 30.
  std::vector<double> rates{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
  std::string augment = "[random_resized_crop, horizontal_flip]";

  bool operator==(const SgdSettings&) const = default;
};

struct SgdScores {
  struct Rate {
    double rate = 0;
    double held_out_top1 = 0;  // of a classifier that was kept from some training images
    double top1 = 0;           // on the validation set, of one that was not
  };

  std::vector<Rate> rates;
  double rate = 0;  // the best on the held-out images
  Verdicts verdicts{};
  Rate best_on_val{};  // as the papers choose, which flatters a small set
};

/// The papers' linear evaluation: the frozen backbone sees freshly augmented images in every epoch.
/// The ranks share each batch's images, and all take the same step on its features.
class SgdProtocol {
 public:
  /// Checks the settings. All arguments must outlive it.
  SgdProtocol(FeatureExtractor& extractor, const ProbeData& data, const SgdSettings& settings,
              ProcessGroup& process_group);

  /// `samples` has the image of each row of `known`, which holds the training images' features.
  SgdScores run(const Examples& known, std::span<const int64_t> samples, const Examples& val,
                uint64_t seed);

 private:
  /// For each rate: the weights from all images, and those from all but `held_out`.
  std::array<std::vector<Matrix>, 2> train(const std::set<int64_t>& held_out, uint64_t seed);

  FeatureExtractor& extractor_;
  const ProbeData& data_;
  const SgdSettings& settings_;
  ProcessGroup& process_group_;
  int64_t batch_size_;
  TransformList augment_;
};

}  // namespace passl
