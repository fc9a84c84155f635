#pragma once

#include <utility>

#include "data/dataset.h"

/// Selects some of a dataset's images, as for a holdout split.
namespace passl {

/// The images of `whole` at the given indices, in that order. It keeps all the classes, and the
/// fingerprint of `whole`.
class Subset final : public Dataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, std::vector<int64_t> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {}
  /// This form does not own `whole`, which must outlive the subset.
  Subset(const Dataset& whole, std::vector<int64_t> indices)
      : Subset({std::shared_ptr<void>(), &whole}, std::move(indices)) {}

  int64_t size() const override { return std::ssize(indices_); }
  std::string name(int64_t index) const override { return whole_->name(indices_[index]); }
  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override {
    return whole_->fetch(indices_[index], demand, buffer);
  }
  Labels labels() const override {
    Labels labels = whole_->labels();
    if (labels.classes.empty()) return labels;
    const std::vector<int32_t> all = std::exchange(labels.of_image, {});
    for (const int64_t index : indices_) labels.of_image.push_back(all[index]);
    return labels;
  }
  uint64_t fingerprint() const override { return whole_->fingerprint(); }
  Omissions omissions() const override { return whole_->omissions(); }
  bool decodes() const override { return whole_->decodes(); }

 private:
  std::shared_ptr<const Dataset> whole_;
  std::vector<int64_t> indices_;
};

}  // namespace passl
