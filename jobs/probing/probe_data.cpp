#include "jobs/probing/probe_data.h"

#include <algorithm>
#include <map>

#include "core/support/error.h"
#include "core/support/unicode.h"
#include "data/sources/subset.h"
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

}  // namespace

LabelledData LabelledData::select(std::vector<int64_t> wanted) const {
  std::vector<int32_t> chosen;
  chosen.reserve(wanted.size());
  for (const int64_t index : wanted) chosen.push_back(labels[index]);
  return {std::make_shared<Subset>(images, wanted), std::move(chosen), std::move(wanted)};
}

ProbeData open_labelled(std::shared_ptr<const Dataset> train_images, const std::string& train_paths,
                        const std::string& val_paths, const Decoding& decoding) {
  const Labels train = labels_of(*train_images, train_paths);
  if (train.classes.size() < 2) {
    reject("{} has the single class '{}'. Name the folder that holds one subfolder for each class.",
           describe_paths(train_paths), train.classes[0]);
  }
  ProbeData data{.classes = std::ssize(train.classes), .class_names = train.classes};
  data.train = labelled_part({std::move(train_images), train.of_image}, data.set_aside);
  if (val_paths.empty()) return data;

  const std::shared_ptr<const Dataset> val_images = open_dataset(val_paths, decoding);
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
  data.val = labelled_part({val_images, val.of_image}, data.set_aside);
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
