#include "jobs/probing/overlap.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/even_split.h"
#include "data/inspect/identity.h"
#include "eval/features/examples.h"
#include "jobs/output/console.h"
#include "recipe/data_settings.h"

namespace passl {
namespace {

struct IdentifiedImage {
  ImageId id;
  int32_t label;
  int64_t index;

  auto operator<=>(const IdentifiedImage&) const = default;
};
using IdentifiedImages = std::vector<IdentifiedImage>;

std::vector<ImageId> identify_all(const Dataset& dataset, ProcessGroup& process_group) {
  const EvenSplit shards{dataset.size(), process_group.size()};
  std::vector<int64_t> own(shards.size(process_group.rank()));
  std::iota(own.begin(), own.end(), shards.begin(process_group.rank()));
  return joined(process_group, identify(dataset, own, default_loader_threads(cpu_thread_count())));
}

/// Returns a side's readable images, sorted by content, each once for every label that it has. The
/// unreadable images and the duplicates are counted in `data.set_aside`.
IdentifiedImages distinct_images(const LabelledData& side, const Separation& how, ProbeData& data,
                                 ProcessGroup& process_group) {
  const std::vector<ImageId> ids = identify_all(*side.images, process_group);
  IdentifiedImages images;
  std::vector<int64_t> unreadable;
  for (int64_t i = 0; i < std::ssize(ids); ++i)
    ids[i] == kUnreadableId ? unreadable.push_back(i)
                            : images.push_back({ids[i], side.labels[i], i});
  check_readable(side, unreadable, data.class_names, how.unreadable_share);
  for (const int64_t image : process_group.is_rank_zero() ? unreadable : std::vector<int64_t>{})
    console::warn("leaving out " + name_with_fault(*side.images, image));
  data.set_aside.unreadable += std::ssize(unreadable);

  std::ranges::sort(images);
  const auto copies = std::ranges::unique(
      images, {}, [](const IdentifiedImage& image) { return std::pair(image.id, image.label); });
  data.set_aside.duplicates += std::ssize(copies);
  images.erase(copies.begin(), copies.end());
  return images;
}

/// Moves a share of each class from `train` to the result, but never a class's last image.
IdentifiedImages hold_out(IdentifiedImages& train, const Separation& how, int64_t classes) {
  std::vector<int32_t> labels;
  std::vector<int64_t> left(classes);
  for (const IdentifiedImage& image : train) ++left[labels.emplace_back(image.label)];
  IdentifiedImages held;
  for (const int64_t row : draw_from_each_class(labels, how.holdout, how.seed)) {
    if (left[labels[row]]-- > 1) held.push_back(train[row]);
  }
  if (held.empty())
    reject("the data has one distinct image of each class, so none can be held out. Add more.");
  std::erase_if(
      train, [&](const IdentifiedImage& image) { return std::ranges::binary_search(held, image); });
  return held;
}

/// One side's images, divided into those that only it has and those that the other side has too.
struct OverlapSplit {
  /// `others` must be sorted.
  OverlapSplit(const IdentifiedImages& all, const std::vector<ImageId>& others) {
    std::ranges::partition_copy(
        all, std::back_inserter(shared), std::back_inserter(own),
        [&](const IdentifiedImage& image) { return std::ranges::binary_search(others, image.id); });
  }

  /// Whether removing the shared images would remove a whole class, or over 95% of the images.
  bool is_too_small() const {
    std::set<int32_t> present;
    for (const IdentifiedImage& image : own) present.insert(image.label);
    return 20 * own.size() < shared.size() ||
           std::ranges::any_of(
               shared,
               [&](const IdentifiedImage& image) { return !present.contains(image.label); });
  }

  void check_size(const LabelledData& side, const char* side_name) const {
    if (!is_too_small()) return;
    reject(
        "{} of the {} {} images, such as {}, are among both the training and the validation "
        "images, and too few are left without them. Name sets that differ; without --val, "
        "passl_probe holds images out by itself.",
        shared.size(), shared.size() + own.size(), side_name, side.images->name(shared[0].index));
  }

  IdentifiedImages own;
  IdentifiedImages shared;
};

template <class Field>
std::vector<Field> project(const IdentifiedImages& images, Field IdentifiedImage::* field) {
  std::vector<Field> values(images.size());
  std::ranges::transform(images, values.begin(), field);
  return values;
}

LabelledData in_file_order(const LabelledData& side, const IdentifiedImages& images) {
  std::vector<int64_t> indices = project(images, &IdentifiedImage::index);
  std::ranges::sort(indices);
  return side.select(std::move(indices));
}

}  // namespace

ProbeData separate_sides(ProbeData data, const Separation& how, ProcessGroup& process_group) {
  IdentifiedImages train = distinct_images(data.train, how, data, process_group);
  IdentifiedImages val = data.val.images ? distinct_images(data.val, how, data, process_group)
                                         : hold_out(train, how, data.classes);
  OverlapSplit fitted(train, project(val, &IdentifiedImage::id));
  data.set_aside.overlap = std::ssize(fitted.shared);
  if (how.may_divide_val && data.val.images && fitted.is_too_small()) {
    data.train = data.val;
    train = val;
    val = hold_out(train, how, data.classes);
    fitted = {train, project(val, &IdentifiedImage::id)};
  }
  fitted.check_size(data.train, "training");
  data.val = in_file_order(data.val.images ? data.val : data.train, val);
  data.train = data.train.select(project(fitted.own, &IdentifiedImage::index));
  return data;
}

ProbeData keep_unseen(ProbeData data, const Separation& how, ProcessGroup& process_group) {
  const IdentifiedImages val = distinct_images(data.val, how, data, process_group);
  std::vector<ImageId> seen = identify_all(*data.train.images, process_group);
  std::ranges::sort(seen);
  const OverlapSplit scored(val, seen);
  scored.check_size(data.val, "validation");
  data.set_aside.overlap = std::ssize(scored.shared);
  data.val = in_file_order(data.val, scored.own);
  return data;
}

ProbeData open_probe_data(const std::string& train_paths, const std::string& val_paths,
                          const Decoding& decoding) {
  return separate_sides(
      open_labelled(open_dataset(train_paths, decoding), train_paths, val_paths, decoding), {});
}

}  // namespace passl
