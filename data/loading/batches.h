#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "data/augment/transform_list.h"
#include "data/dataset.h"
#include "data/loading/loader.h"

/// Decides which image goes into each row of each batch, and makes its views. A plan holds
/// references to the arguments that it was made from, so they must outlive it.
namespace passl {

/// Reports each unreadable image once, from whichever thread meets it.
class BadImages {
 public:
  using Report = std::function<void(const std::string& name, const std::string& reason)>;

  /// If `report` is empty, the images are only counted.
  explicit BadImages(Report report = {}) : report_(std::move(report)) {}

  void add(const std::string& name, const BadImage& fault);
  int64_t count() const;

 private:
  Report report_;
  mutable std::mutex mutex_;
  std::set<std::string> names_;
};

/// Which training batches to make, and what they carry. core/runtime/batch_source.h gives the
/// layout of a batch.
struct Sampling {
  uint64_t seed = 0;
  /// The size of the global batch, over all ranks.
  int64_t batch_size = 0;
  /// The number of views of each image, including the local ones.
  size_t views = 0;
  int64_t first_step = 0;
  int64_t end_step = 0;
  /// This rank makes `rows` rows of each batch, from `first_row` on. If `rows` is 0, it makes the
  /// whole batch.
  int64_t first_row = 0;
  int64_t rows = 0;
  /// Whether batches carry each view's ViewBox.
  bool with_boxes = false;
  /// The label of every image in the dataset, or empty if batches carry no labels.
  std::span<const int32_t> labels{};
  /// Whether the device does the colour augmentations, so that batches carry their settings.
  bool defers_color_augments = false;
  /// Whether each class of `labels` is drawn equally often (ClassBalance).
  bool balances_classes = false;
};

/// Plans the batches of a run. Each epoch is a new permutation of the dataset, without the
/// remainder that does not fill a batch. Every random draw is keyed by (seed, epoch, sample, view),
/// so any rank can make any row. An unreadable image is replaced by another, which is drawn from
/// the same key.
LoaderPlan training_batches(const Dataset& dataset, const TransformList& augment, Sampling sampling,
                            BadImages& bad);

/// Plans one view of every image, in order. The sample of an unreadable image, or of a row past the
/// end, is kNoSample.
LoaderPlan evaluation_batches(const Dataset& dataset, const TransformList& preprocess,
                              int64_t batch_size, BadImages& bad);

}  // namespace passl
