#include "jobs/probing/probe_data.h"

#include <algorithm>
#include <map>

#include "core/support/error.h"
#include "core/support/unicode.h"
#include "data/sources/subset.h"
#include "eval/features/examples.h"
#include "recipe/data_settings.h"

namespace passl {
namespace {

Labels labels_of(const Dataset& dataset, const std::string& paths) {
  Labels labels = dataset.labels();
  if (labels.classes.empty()) {
    reject(
        "{} has no labels: {}. A probe needs every image inside a folder named after its class, or "
        "a label beside each in a list, shard, IDX or CIFAR file.",
        describe_paths(paths), labels.obstacle);
  }
  return labels;
}

LabelledData labelled_part(const LabelledData& all, SetAside& set_aside) {
  const Omissions omissions = all.images->omissions();
  for (const Omission& omission : omissions.kinds()) set_aside.omissions.add(omission);
  std::vector<int64_t> labelled;
  for (int64_t i = 0; i < std::ssize(all.labels); ++i) {
    if (all.labels[i] != kUnlabelled) labelled.push_back(i);
  }
  set_aside.unlabelled += std::ssize(all.labels) - std::ssize(labelled);
  return all.select(std::move(labelled));
}

/// Numbers the groups of both sides by their names.
class GroupReader {
 public:
  GroupReader(std::string column, Decoding decoding)
      : column_(std::move(column)), decoding_(std::move(decoding)) {}

  /// Returns the side with its groups, if there is a column of them.
  LabelledData grouped(LabelledData side, const std::string& paths) {
    if (column_.empty()) return side;
    const std::vector<std::string> cells = column_of(*side.images, paths, column_, decoding_);
    for (int64_t i = 0; i < std::ssize(cells); ++i) {
      if (cells[i].empty() && side.labels[i] != kUnlabelled) {
        reject("{} has nothing in the column '{}' for {}. Give every labelled image a group.",
               describe_paths(paths), column_, side.images->name(i));
      }
      side.groups.push_back(
          numbers_.try_emplace(class_key(cells[i]), static_cast<int32_t>(numbers_.size()))
              .first->second);
    }
    return side;
  }

 private:
  std::string column_;
  Decoding decoding_;
  std::map<std::string, int32_t> numbers_;
};

LabelledData side_without(const LabelledData& side, const std::vector<int64_t>& unwanted) {
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < std::ssize(side.labels); ++i) {
    if (!std::ranges::binary_search(unwanted, i)) kept.push_back(i);
  }
  if (kept.empty()) reject("there is no image that all the models can read. Score them apart.");
  LabelledData rest = side.select(kept);
  rest.indices = values_at(side.indices, kept);  // which still give the order of the files
  return rest;
}

}  // namespace

LabelledData LabelledData::select(std::vector<int64_t> wanted) const {
  LabelledData part{.images = std::make_shared<Subset>(images, wanted),
                    .labels = values_at(labels, wanted),
                    .groups = values_at(groups, wanted),
                    .folds = values_at(folds, wanted),
                    .contents = values_at(contents, wanted)};
  part.indices = std::move(wanted);
  return part;
}

ProbeData without(ProbeData data, const ImagesBySide& unreadable) {
  data.set_aside.unreadable += std::ssize(unreadable.train) + std::ssize(unreadable.val);
  data.train = side_without(data.train, unreadable.train);
  data.val = data.is_cross_validated() ? data.train : side_without(data.val, unreadable.val);
  return data;
}

NamedImages open_named(const std::string& paths, const Decoding& decoding) {
  return paths.empty() ? NamedImages{} : NamedImages{open_dataset(paths, decoding), paths};
}

ProbeData open_labelled(const NamedImages& train_set, const NamedImages& val_set,
                        const std::string& group_column, const Decoding& decoding) {
  const auto& [train_images, train_paths] = train_set;
  const auto& [val_images, val_paths] = val_set;
  const Labels train = labels_of(*train_images, train_paths);
  if (train.classes.size() < 2) {
    reject("{} has the single class '{}'. Name the folder that holds one subfolder for each class.",
           describe_paths(train_paths), train.classes[0]);
  }
  ProbeData data{.classes = std::ssize(train.classes), .class_names = train.classes};
  GroupReader groups(group_column, decoding);
  data.train =
      labelled_part(groups.grouped({train_images, train.of_image}, train_paths), data.set_aside);
  if (!val_images) return data;

  Labels val = labels_of(*val_images, val_paths);
  std::map<std::string, int32_t> numbers;
  for (int32_t c = 0; c < data.classes; ++c) numbers.emplace(class_key(train.classes[c]), c);
  std::vector<int32_t> renumbered;
  for (const std::string& name : val.classes) {
    const auto found = numbers.find(class_key(name));
    if (found == numbers.end()) {
      const auto similar = std::ranges::find(train.classes, case_folded(name), case_folded);
      reject("the class '{}' is in {} but not in {}. {}", name, describe_paths(val_paths),
             describe_paths(train_paths),
             similar != train.classes.end()
                 ? fmt::format("If it is '{}', spell both alike.", *similar)
                 : "Add training images for it, or remove it.");
    }
    renumbered.push_back(found->second);
  }
  for (int32_t& label : val.of_image) label = label == kUnlabelled ? label : renumbered[label];
  data.val = labelled_part(groups.grouped({val_images, val.of_image}, val_paths), data.set_aside);
  return data;
}

std::string name_with_fault(const Dataset& dataset, int64_t index) {
  try {
    Image buffer;
    dataset.fetch(index, {}, buffer);
  } catch (const BadImage& bad) {
    return fmt::format("{}: {}", dataset.name(index), bad.what());
  }
  return dataset.name(index);
}

void check_readable(const LabelledData& data, std::span<const int64_t> unreadable,
                    const std::vector<std::string>& class_names, std::optional<double> share) {
  const int64_t images = data.images->size();
  const auto refuse = [&](const std::string& what, int64_t example) {
    reject(
        "{} cannot be read, so a score would mislead. One is {}. Mend them, or allow it with "
        "--max-unreadable SHARE (data.max_unreadable in a recipe).",
        what, name_with_fault(*data.images, example));
  };
  const auto count = std::ssize(unreadable);
  if (count == images ||
      count > most_unreadable(images, share.value_or(usual_unreadable_share(images))))
    refuse(fmt::format("{} of {} images", count, images), unreadable[0]);
  if (share) return;
  std::vector<int64_t> all(class_names.size());
  std::vector<int64_t> lost(class_names.size());
  for (const int32_t label : data.labels) ++all[label];
  for (const int64_t image : unreadable) {
    const int32_t label = data.labels[image];
    if (2 * ++lost[label] > all[label])
      refuse(fmt::format("most images of the class '{}'", class_names[label]), image);
  }
}

}  // namespace passl
