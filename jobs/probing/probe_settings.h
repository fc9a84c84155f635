#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "eval/probes/knn_settings.h"

/// Which probes to run on a frozen backbone, and how (docs/evaluation.md).
namespace passl {

/// The papers' linear evaluation, by SGD on augmented images.
struct SgdSettings {
  int64_t epochs = 100;
  int64_t batch_size = 256;  // over all ranks
  /// The learning rates to try, for a batch of 256. They are scaled in proportion for another batch
  /// size. The papers' rates lie between 0.1 and 30.
  std::vector<double> rates{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
  std::string augment = "[random_resized_crop, horizontal_flip]";  // a YAML list of transforms

  bool operator==(const SgdSettings&) const = default;
};

/// What `passl_probe` gives the cache of features by default.
constexpr size_t kUsualCacheBytes = 4'000'000'000;

/// Logistic regression and kNN always run. `fractions` and `sgd` ask for more.
struct ProbeSettings {
  KnnSettings knn{};
  std::vector<double> fractions{};  // shares of the training labels to probe with as well
  int64_t repeats = 5;              // how many random draws each fraction gets
  uint64_t seed = 0;
  std::optional<SgdSettings> sgd{};
  /// The memory in which a rank may keep features; the rest go to TMPDIR. With 0, it is a quarter
  /// of the rank's share of the machine's memory.
  size_t memory_bytes = 0;
  /// The most disk that the user's cache of features may take. With 0, it is neither read nor
  /// written.
  size_t cache_bytes = 0;
};

}  // namespace passl
