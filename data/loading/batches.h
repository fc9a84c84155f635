#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "data/augment/transform_list.h"
#include "data/dataset.h"
#include "data/loading/loader.h"

/// What goes into each row of each batch. A plan refers to its arguments, which must outlive it.
namespace passl {

/// Reports each unreadable image once, from whichever thread meets it.
class BadImages {
 public:
  using Report = std::function<void(const std::string& name, const std::string& reason)>;

  /// Without `report`, it only counts.
  explicit BadImages(Report report = {}) : report_(std::move(report)) {}

  void add(const std::string& name, const BadImage& fault);
  int64_t count() const;

 private:
  Report report_;
  mutable std::mutex mutex_;
  std::set<std::string> names_;
};

struct Sampling {
  uint64_t seed = 0;
  int64_t batch_size = 0;
  size_t views = 0;  // local ones included
  int64_t first_step = 0;
  int64_t end_step = 0;
  int64_t first_row = 0;  // with `rows`: the part of each batch to make
  int64_t rows = 0;       // 0 for all
  bool with_boxes = false;
  std::span<const int32_t> labels{};   // of each image, if batches are to carry them
  bool defers_color_augments = false;  // to the device, for which batches carry their settings
};

/// Each epoch is a fresh order of the whole dataset, less the remainder that fills no batch. Every
/// draw is keyed by (seed, epoch, sample, view). An unreadable image gives way to one drawn
/// likewise.
LoaderPlan training_batches(const Dataset& dataset, const TransformList& augment, Sampling sampling,
                            BadImages& bad);

/// Every image once, in order, in one view. Unreadable ones and spare rows are kNoSample.
LoaderPlan evaluation_batches(const Dataset& dataset, const TransformList& preprocess,
                              int64_t batch_size, BadImages& bad);

}  // namespace passl
