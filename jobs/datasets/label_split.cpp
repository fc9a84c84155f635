#include "jobs/datasets/label_split.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "core/support/error.h"
#include "data/sources/subset.h"
#include "eval/features/examples.h"
#include "eval/statistics/folds.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// Numbers the groups of the `images`. Without a column of them, each image is its own.
std::vector<int32_t> groups_of(const Dataset& all, std::span<const int64_t> images,
                               const DataSettings& data) {
  std::vector<int32_t> groups(images.size());
  std::iota(groups.begin(), groups.end(), 0);
  const std::string& column = data.labels.group_column;
  if (column.empty()) return groups;
  const std::vector<std::string> cells = column_of(all, data.train, column, data.decoding);
  std::map<std::string, int32_t> numbers;
  for (size_t i = 0; i < images.size(); ++i) {
    if (cells[images[i]].empty())
      reject("the column '{}' has nothing for {}. Give every labelled image a group.", column,
             all.name(images[i]));
    groups[i] = numbers.try_emplace(class_key(cells[images[i]]), groups[i]).first->second;
  }
  return groups;
}

void warn_if_unbalanced(const Labels& labels, std::span<const int64_t> images) {
  std::map<int32_t, int64_t> sizes;
  for (const int64_t image : images) ++sizes[labels.of_image[image]];
  const auto [rare, common] =
      std::ranges::minmax_element(sizes, {}, [](const auto& each) { return each.second; });
  if (common->second < 10 * rare->second) return;
  console::warn(fmt::format(
      "the class '{}' has {} training images, and '{}' only {}. If the rare classes matter as "
      "much, add -o data.balance_classes=true",
      labels.classes[common->first], common->second, labels.classes[rare->first], rare->second));
}

}  // namespace

TrainingImages split_labelled(const std::shared_ptr<const Dataset>& all, const Labels& labels,
                              const Recipe& recipe) {
  const LabelSettings& settings = recipe.data.labels;
  std::vector<int64_t> trained;
  for (int64_t i = 0; i < all->size(); ++i) {
    if (labels.of_image[i] != kUnlabelled) trained.push_back(i);
  }
  if (std::ssize(trained) < all->size()) {
    console::warn(fmt::format("{} of the {} images have no label, and are left out",
                              all->size() - std::ssize(trained), all->size()));
  }
  TrainingImages result{all};
  if (settings.holdout > 0) {
    const std::vector<int64_t> labelled = std::exchange(trained, {});
    const std::vector<int32_t> groups = groups_of(*all, labelled, recipe.data);
    const std::vector<int32_t> parts =
        stratified_parts(values_at(labels.of_image, labelled), groups,
                         std::array{1 - settings.holdout, settings.holdout}, 0);
    std::vector<int64_t> held;
    for (size_t i = 0; i < parts.size(); ++i) {
      (parts[i] == 1 ? held : trained).push_back(labelled[i]);
      if (parts[i] == 1 && !settings.group_column.empty())
        result.held_out_groups.push_back(groups[i]);
    }
    if (trained.empty()) reject("data.holdout leaves no image to train on. Lower it.");
    if (held.empty())
      console::warn("the classes are too small to hold any image out, so there is no validation");
    if (!held.empty()) result.held_out = std::make_shared<Subset>(all, std::move(held));
  }
  if (settings.share < 1)
    trained = values_at(trained, draw_from_each_class(values_at(labels.of_image, trained),
                                                      settings.share, recipe.seed));
  if (!settings.are_balanced) warn_if_unbalanced(labels, trained);
  if (std::ssize(trained) < all->size())
    result.trained = std::make_shared<Subset>(all, std::move(trained));
  return result;
}

}  // namespace passl
