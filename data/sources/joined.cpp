// Joins the parts of a dataset into one: it leaves out masks and stray arrays, orders shards, and
// matches the classes of the parts by name.

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "core/support/random.h"
#include "data/index/masks.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

class Joined final : public Dataset {
 public:
  Joined(std::vector<SourcePart> parts, const Decoding& decoding)
      : parts_(std::move(parts)), reader_version_(decoding.version) {
    for (const SourcePart& part : parts_) {
      starts_.push_back(starts_.back() + part.images->size());
      const Omissions own = part.images->omissions();
      for (const Omission& omission : own.kinds()) omissions_.add(omission);
    }
    if (!decoding.takes_masks) leave_out_masks();
    leave_out_stray_arrays();
    if (reader_version_ > 1) sort_shards();
  }

  int64_t size() const override { return order_.empty() ? starts_.back() : std::ssize(order_); }
  Omissions omissions() const override { return omissions_; }
  bool decodes() const override {
    return std::ranges::any_of(parts_,
                               [](const SourcePart& part) { return part.images->decodes(); });
  }

  std::string name(int64_t index) const override {
    const auto [part, own] = locate(index);
    return part->images->name(own);
  }

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override {
    const auto [part, own] = locate(index);
    return part->images->fetch(own, demand, buffer);
  }

  Labels labels() const override {
    std::call_once(has_labels_, [&] { labels_ = find_labels(); });
    return labels_;
  }

  uint64_t fingerprint() const override {
    uint64_t hash = 0;
    if (!order_.empty()) {
      for (int64_t i = 0; i < size(); ++i) hash = hash_text(path(i), hash);
      return hash;
    }
    if (parts_.size() == 1) return parts_[0].images->fingerprint();
    for (const SourcePart& part : parts_)
      hash = hash_text(std::to_string(part.images->fingerprint()), hash);
    return hash;
  }

 private:
  std::pair<const SourcePart*, int64_t> locate(int64_t index) const {
    if (!order_.empty()) index = order_[index];
    const size_t part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    return {&parts_[part], index - starts_[part]};
  }

  /// Returns the image's path within its part, or "" if the image is not a file.
  std::string path(int64_t index) const {
    const auto [part, own] = locate(index);
    return part->paths != nullptr ? (*part->paths)[own] : "";
  }

  void materialize_order() {
    if (!order_.empty()) return;
    order_.resize(starts_.back());
    std::iota(order_.begin(), order_.end(), 0);
  }

  /// The arrays in folders and shards are images only if they are over four fifths of them all.
  /// Otherwise they are features, or targets that belong to the images.
  void leave_out_stray_arrays() {
    std::vector<int64_t> arrays;
    int64_t files = 0;
    for (int64_t i = 0; i < size(); ++i) {
      if (locate(i).first->listing == nullptr) continue;
      if (is_array(path(i))) arrays.push_back(i);
      ++files;
    }
    if (5 * std::ssize(arrays) <= 4 * files)
      leave_out(arrays, ".npy files", "If they are images too, name them, as in '*.npy'.");
  }

  /// `indices` must be in ascending order.
  void leave_out(const std::vector<int64_t>& indices, const char* kind, const char* remedy) {
    if (indices.empty()) return;
    omissions_.add({kind, remedy, name(indices[0]), std::ssize(indices)});
    materialize_order();
    for (const int64_t index : indices) order_[index] = -1;
    std::erase(order_, -1);
  }

  void leave_out_masks() {
    if (!decodes()) return;
    leave_out(find_masks(size(), [&](int64_t index) { return path(index); }), "segmentation masks",
              "To take them as images, set data.masks to true, or pass --with-masks.");
  }

  /// If all the parts are shards and all their images lie in folders, sorts the images by path.
  /// They then have the order of the unpacked folder, whatever order tar stored them in.
  void sort_shards() {
    if (std::ranges::count(parts_, SourcePart::shard, &SourcePart::kind) < std::ssize(parts_))
      return;
    std::vector<std::pair<std::string, int64_t>> named;
    for (int64_t i = 0; i < size(); ++i) {
      if (named.emplace_back(path(i), order_.empty() ? i : order_[i]).first.find('/') ==
          std::string::npos)
        return;
    }
    if (std::ranges::is_sorted(named)) return;
    std::ranges::sort(named);
    materialize_order();
    std::ranges::transform(named, order_.begin(), &std::pair<std::string, int64_t>::second);
  }

  /// Returns the first of the parts whose labels are found together with this one's. All folders
  /// form one group, and all shards another.
  const SourcePart* label_group(const SourcePart* part) const {
    if (part->listing == nullptr || reader_version_ == 1) return part;
    return &*std::ranges::find(parts_, part->kind, &SourcePart::kind);
  }

  Labels find_labels() const {
    std::vector<const SourcePart*> groups;
    std::map<const SourcePart*, Tree> trees;
    for (const SourcePart& part : parts_) {
      groups.push_back(label_group(&part));
      if (part.listing == nullptr) continue;
      trees[groups.back()].listings.push_back(part.listing);
      trees[groups.back()].is_in_shards = part.kind == SourcePart::shard;
    }
    std::map<const SourcePart*, Labels> found;
    for (int64_t i = 0; i < size(); ++i) {
      const auto [part, own] = locate(i);
      if (part->listing != nullptr) {
        trees[groups[part - parts_.data()]].images.push_back({part->listing, own});
      } else if (!found.contains(part)) {
        found[part] = part->images->labels();
      }
    }
    std::erase_if(trees, [](const auto& each) { return each.second.images.empty(); });
    for (const auto& [group, tree] : trees) found[group] = tree_labels(tree, reader_version_);
    if (found.size() == 1 && (order_.empty() || !trees.empty())) return found.begin()->second;

    LabelMaker all(reader_version_);
    std::map<const SourcePart*, int64_t> taken;
    for (int64_t i = 0; i < size(); ++i) {
      const auto [part, own] = locate(i);
      const SourcePart* group = groups[part - parts_.data()];
      const Labels& labels = found[group];
      if (labels.classes.empty())
        return {.obstacle = fmt::format("where {} is, {}", name(i), labels.obstacle)};
      const int32_t label = labels.of_image[part->listing != nullptr ? taken[group]++ : own];
      label == kUnlabelled ? all.add_unlabelled() : all.add(labels.classes[label]);
    }
    return all.finish();
  }

  std::vector<SourcePart> parts_;
  int reader_version_;
  /// The index of each part's first image among those of all the parts, followed by the total.
  std::vector<int64_t> starts_{0};
  /// Maps each index to one among the images of all the parts. It is empty if that is the identity.
  std::vector<int64_t> order_;
  Omissions omissions_;
  mutable std::once_flag has_labels_;
  mutable Labels labels_;
};

}  // namespace

Source join_parts(std::vector<SourcePart> parts, const Decoding& decoding) {
  if (parts.size() == 1 && parts[0].paths == nullptr) return std::move(parts[0].images);
  return std::make_unique<Joined>(std::move(parts), decoding);
}

}  // namespace passl
