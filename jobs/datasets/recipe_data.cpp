#include "jobs/datasets/recipe_data.h"

#include <algorithm>

#include "backends/backends.h"
#include "backends/gpu.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "data/sources/cache.h"
#include "jobs/datasets/label_split.h"
#include "jobs/output/console.h"
#include "jobs/training/setup/teacher_model.h"

namespace passl {

std::vector<Override> overrides_of(const std::vector<std::string>& texts, const std::string& data) {
  std::vector<Override> overrides;
  overrides.reserve(texts.size() + 1);
  for (const std::string& text : texts) overrides.push_back(parse_override(text));
  if (!data.empty()) overrides.push_back(text_override("data.train", data, "--data"));
  return overrides;
}

void add_overrides(const DataHints& hints, std::vector<Override>& overrides) {
  const auto add = [&](const char* key, const std::string& value, const char* flag) {
    if (!value.empty()) overrides.push_back(text_override(key, value, flag));
  };
  add("data.root", hints.root, "--root");
  add("data.label_column", hints.label_column, "--label-column");
  add("data.label_pattern", hints.label_pattern, "--label-pattern");
}

TrainingImages open_training_data(const Recipe& recipe) {
  std::shared_ptr<const Dataset> all = open_dataset(recipe.data.train, recipe.data.decoding);
  if (recipe.training.method->classes() == 0 || all->is_synthetic()) return {all};
  const Labels labels = all->labels();
  if (labels.classes.empty()) {
    reject("this method needs labels, but {} has none: {}.", describe_paths(recipe.data.train),
           labels.obstacle);
  }
  return split_labelled(all, labels, recipe);
}

Circumstances circumstances_of(const Dataset& dataset, const Survey& seen, int ranks_on_node) {
  const std::vector<int32_t> labels = training_labels(dataset);
  return {.images = dataset.size(),
          .typical_side = seen.typical_side,
          .fast_bf16 = cpu_has_bf16(),
          .cores = cpu_thread_count(),
          .find_gpus = find_gpus,
          .pixels = {seen.channels, seen.is_deep, seen.range, seen.float_range,
                     dataset.decodes() ? seen.mean_bytes : 0,
                     [&dataset](const PixelFormat& format) {
                       return measure_channels(dataset, format);
                     }},
          .host_memory = make_reference_backend()->memory_limit() / ranks_on_node,
          .classes = labels.empty() ? 0 : std::ranges::max(labels) + 1,
          .open_teacher = teacher_opener()};
}

std::vector<int32_t> training_labels(const Dataset& dataset) {
  if (!dataset.is_synthetic()) {
    std::vector<int32_t> own = dataset.labels().of_image;
    if (std::ranges::count(own, kUnlabelled) > 0) own.clear();
    return own;
  }
  std::vector<int32_t> labels(dataset.size());
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<int32_t>(i % 2);
  return labels;
}

std::string class_names(const Dataset& dataset) { return join(dataset.labels().classes, "\n"); }

std::shared_ptr<const Dataset> cached_as_asked(const std::shared_ptr<const Dataset>& dataset,
                                               const Recipe& recipe) {
  if (recipe.data.cache_bytes == 0 || !dataset->decodes()) return dataset;
  // The deleter holds on to the dataset, which the cache refers to.
  return {with_cache(*dataset, recipe.data.cache_bytes).release(),
          [dataset](const Dataset* cache) { delete cache; }};
}

}  // namespace passl
