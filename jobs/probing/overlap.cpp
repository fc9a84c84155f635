#include "jobs/probing/overlap.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/even_split.h"
#include "core/support/text.h"
#include "eval/features/examples.h"
#include "eval/statistics/folds.h"
#include "jobs/output/console.h"
#include "recipe/data_settings.h"

namespace passl {
namespace {

struct IdentifiedImage {
  ImageId id;
  int32_t label;
  int64_t index;
  /// What must stay on one side: the image's group if there are groups, and otherwise its id.
  uint64_t unit;

  auto operator<=>(const IdentifiedImage&) const = default;
};
using IdentifiedImages = std::vector<IdentifiedImage>;

template <class Field>
std::vector<Field> project(const IdentifiedImages& images, Field IdentifiedImage::* field) {
  std::vector<Field> values(images.size());
  std::ranges::transform(images, values.begin(), field);
  return values;
}

/// Returns a side's readable images, sorted by content, and fills in `side.contents`. The
/// unreadable images are counted in `data.set_aside`.
IdentifiedImages readable_images(LabelledData& side, const Separation& how, ProbeData& data,
                                 ProcessGroup& process_group) {
  const std::vector<Identity> identities = identify_all(*side.images, process_group);
  IdentifiedImages images;
  std::vector<int64_t> unreadable;
  side.contents.clear();
  for (int64_t i = 0; i < std::ssize(identities); ++i) {
    const auto [id, content] = identities[i];
    side.contents.push_back(content);
    id == kUnreadableId ? unreadable.push_back(i) : images.push_back({id, side.labels[i], i, id});
  }
  check_readable(side, unreadable, data.class_names, how.unreadable_share);
  for (const int64_t image : process_group.is_rank_zero() ? unreadable : std::vector<int64_t>{})
    console::warn("leaving out " + name_with_fault(*side.images, image));
  data.set_aside.unreadable += std::ssize(unreadable);
  std::ranges::sort(images);
  return images;
}

/// Keeps each image once for every label that it has.
void drop_copies(IdentifiedImages& images, SetAside& set_aside) {
  const auto copies = std::ranges::unique(
      images, {}, [](const IdentifiedImage& image) { return std::pair(image.id, image.label); });
  set_aside.duplicates += std::ssize(copies);
  images.erase(copies.begin(), copies.end());
}

/// Joins the groups that share an image, as the scans of a patient with two numbers would, and
/// makes each image's group its unit.
void join_groups(ProbeData& data, IdentifiedImages& train, IdentifiedImages& val) {
  const std::array sides{std::pair(&data.train, &train), std::pair(&data.val, &val)};
  int32_t last = std::ranges::max(data.train.groups);
  for (const int32_t group : data.val.groups) last = std::max(last, group);
  std::vector<int32_t> parents(last + 1);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](int32_t group) {
    while (parents[group] != group) group = parents[group] = parents[parents[group]];
    return group;
  };

  std::map<ImageId, int32_t> first_groups;
  std::vector<std::string> links;
  for (const auto& [side, images] : sides) {
    for (const IdentifiedImage& image : *images) {
      const int32_t own = root_of(side->groups[image.index]);
      const int32_t first = root_of(first_groups.try_emplace(image.id, own).first->second);
      if (own != first) links.push_back(side->images->name(image.index));
      parents[own] = first;
    }
  }
  if (!links.empty()) {
    console::warn(
        fmt::format("groups that share an image count as one. That joins {} to others, "
                    "such as the group of {}",
                    counted(std::ssize(links), "group"), links.front()));
  }
  for (const auto& [side, images] : sides) {
    for (int32_t& group : side->groups) group = root_of(group);
    for (IdentifiedImage& image : *images) image.unit = side->groups[image.index];
  }
}

/// Returns each image's part. No unit is divided, and a class's only unit gets kNoFold.
std::vector<int32_t> parts_of(const IdentifiedImages& images, std::span<const double> shares,
                              uint64_t seed) {
  std::map<uint64_t, int32_t> numbers;
  std::vector<int32_t> units;
  for (const IdentifiedImage& image : images)
    units.push_back(
        numbers.try_emplace(image.unit, static_cast<int32_t>(numbers.size())).first->second);
  return stratified_parts(project(images, &IdentifiedImage::label), units, shares, seed);
}

[[noreturn]] void refuse_to_divide(const ProbeData& data) {
  if (data.train.groups.empty())
    reject("the data has one distinct image of each class, so none can be held out. Add more.");
  reject(
      "the data has too few groups of each class to hold any out. Add more groups, or check "
      "that --group-column names the right column.");
}

/// Moves a share of each class from `train` to the result, but never a class's last image or group.
IdentifiedImages hold_out(IdentifiedImages& train, const Separation& how, const ProbeData& data) {
  IdentifiedImages held;
  if (data.train.groups.empty()) {
    std::vector<int32_t> labels;
    std::vector<int64_t> left(data.classes);
    for (const IdentifiedImage& image : train) ++left[labels.emplace_back(image.label)];
    for (const int64_t row : draw_from_each_class(labels, how.holdout, how.seed)) {
      if (left[labels[row]]-- > 1) held.push_back(train[row]);
    }
  } else {
    const std::vector<int32_t> parts =
        parts_of(train, std::array{1 - how.holdout, how.holdout}, how.seed);
    for (size_t row = 0; row < train.size(); ++row) {
      if (parts[row] == 1) held.push_back(train[row]);
    }
  }
  if (held.empty() || held.size() == train.size()) refuse_to_divide(data);
  std::erase_if(
      train, [&](const IdentifiedImage& image) { return std::ranges::binary_search(held, image); });
  return held;
}

ProbeData in_folds(ProbeData data, const IdentifiedImages& images, const Separation& how) {
  std::vector<int32_t> folds =
      parts_of(images, std::vector<double>(std::min(how.folds, std::ssize(images)), 1), how.seed);
  if (rounds_of(folds).empty()) refuse_to_divide(data);
  data.train = data.train.select(project(images, &IdentifiedImage::index));
  if (const auto first = std::ranges::find(folds, kNoFold); first != folds.end()) {
    console::warn(
        fmt::format("leaving {} unscored, such as {}, because a class needs two {} to be both "
                    "learnt and scored",
                    counted(std::ranges::count(folds, kNoFold), "image"),
                    data.train.images->name(first - folds.begin()),
                    data.train.groups.empty() ? "distinct images" : "groups"));
  }
  data.train.folds = std::move(folds);
  data.val = data.train;
  return data;
}

/// One side's images, divided into those that only it has and those that the other side has too.
struct OverlapSplit {
  OverlapSplit(const IdentifiedImages& all, std::vector<uint64_t> other_units) {
    std::ranges::sort(other_units);
    std::ranges::partition_copy(all, std::back_inserter(shared), std::back_inserter(own),
                                [&](const IdentifiedImage& image) {
                                  return std::ranges::binary_search(other_units, image.unit);
                                });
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
        "{} of the {} {} images, such as {}, are {}among both the training and the validation "
        "images, and too few are left without them. Name sets that differ; without --val, "
        "passl_probe holds images out by itself.",
        shared.size(), shared.size() + own.size(), side_name, side.images->name(shared[0].index),
        side.groups.empty() ? "" : "in groups that are ");
  }

  IdentifiedImages own;
  IdentifiedImages shared;
};

LabelledData in_file_order(const LabelledData& side, const IdentifiedImages& images) {
  std::vector<int64_t> indices = project(images, &IdentifiedImage::index);
  std::ranges::sort(indices);
  return side.select(std::move(indices));
}

}  // namespace

std::vector<Identity> identify_all(const Dataset& dataset, ProcessGroup& process_group) {
  const EvenSplit shards{dataset.size(), process_group.size()};
  std::vector<int64_t> own(shards.size(process_group.rank()));
  std::iota(own.begin(), own.end(), shards.begin(process_group.rank()));
  return joined(process_group,
                identify_exactly(dataset, own, default_loader_threads(cpu_thread_count())));
}

ProbeData separate_sides(ProbeData data, const Separation& how, ProcessGroup& process_group) {
  IdentifiedImages train = readable_images(data.train, how, data, process_group);
  IdentifiedImages val;
  if (data.val.images) val = readable_images(data.val, how, data, process_group);
  if (!data.train.groups.empty()) join_groups(data, train, val);
  drop_copies(train, data.set_aside);
  drop_copies(val, data.set_aside);
  if (!data.val.images) {
    if (how.folds > 0 && std::ssize(train) <= how.most_in_folds)
      return in_folds(std::move(data), train, how);
    val = hold_out(train, how, data);
  }
  OverlapSplit fitted(train, project(val, &IdentifiedImage::unit));
  data.set_aside.overlap = std::ssize(fitted.shared);
  if (how.may_divide_val && data.val.images && fitted.is_too_small()) {
    data.train = data.val;
    train = val;
    val = hold_out(train, how, data);
    fitted = {train, project(val, &IdentifiedImage::unit)};
  }
  fitted.check_size(data.train, "training");
  data.val = in_file_order(data.val.images ? data.val : data.train, val);
  data.train = data.train.select(project(fitted.own, &IdentifiedImage::index));
  return data;
}

ProbeData keep_unseen(ProbeData data, const Separation& how, ProcessGroup& process_group) {
  IdentifiedImages val = readable_images(data.val, how, data, process_group);
  drop_copies(val, data.set_aside);
  std::vector<ImageId> seen;
  for (const Identity& each : identify_all(*data.train.images, process_group))
    seen.push_back(each.id);
  const OverlapSplit scored(val, std::move(seen));
  if (!how.takes_any_remainder || scored.own.empty()) scored.check_size(data.val, "validation");
  data.set_aside.overlap = std::ssize(scored.shared);
  data.val = in_file_order(data.val, scored.own);
  return data;
}

ProbeData open_probe_data(const std::string& train_paths, const std::string& val_paths,
                          const Decoding& decoding) {
  return separate_sides(open_labelled({open_dataset(train_paths, decoding), train_paths},
                                      open_named(val_paths, decoding)),
                        {});
}

}  // namespace passl
