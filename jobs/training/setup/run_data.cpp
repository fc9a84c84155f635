#include "jobs/training/setup/run_data.h"

#include "backends/backends.h"
#include "core/support/error.h"
#include "data/inspect/identity.h"
#include "jobs/output/console.h"
#include "jobs/probing/probe_data.h"

namespace passl {

std::string fingerprint_of(const Dataset& dataset) {
  return fmt::format("{:016x}", dataset.fingerprint());
}

void check_same_data(const RunSetup& setup, const Checkpoint& checkpoint) {
  const Dataset& dataset = *setup.dataset;
  const std::string where = describe_paths(setup.recipe.data.train);
  constexpr const char* kRemedy = "Name the same data, or start a new run in another --output.";
  const int64_t before = checkpoint.counter("dataset_size");
  if (before != dataset.size() ||
      checkpoint.metadata("dataset_fingerprint") != fingerprint_of(dataset)) {
    reject("{} was trained on other images ({}) than {} holds now ({}). {}",
           checkpoint.path().string(), before, where, dataset.size(), kRemedy);
  }
  if (checkpoint.has("dataset_content") &&
      !has_content(dataset, checkpoint.metadata("dataset_content"),
                   default_loader_threads(cpu_thread_count()))) {
    reject(
        "the images in {} have the names that {} was trained on, but their pixels or labels have "
        "changed. {}",
        where, checkpoint.path().string(), kRemedy);
  }
}

void check_sample_is_readable(const RunSetup& setup, const Survey& seen) {
  const Recipe& recipe = setup.recipe;
  // A sample is only an estimate, so it may show twice the default share. A limit that the user has
  // set is checked only against the count over all images, during the run.
  const int64_t most = most_unreadable(seen.tried, recipe.data.unreadable_share);
  if (!recipe.data.limits_unreadable &&
      seen.unreadable.count > (seen.tried == setup.dataset->size() ? most : 2 * most)) {
    reject(
        "{} of the {} images that were tried cannot be read, among them {}. passl_data check lists "
        "them all. Mend them, or raise data.max_unreadable.",
        seen.unreadable.count, seen.tried, seen.unreadable.example);
  }
}

void check_sample_fits_range(const RunSetup& setup, const Survey& seen, const PixelLosses& losses) {
  if (losses.misfit().empty()) return;
  const Interval range = setup.recipe.data.augment.pixels().range.value_or(Interval{0, 1});
  const Interval spanned = seen.range.value_or(range);
  reject(
      "in a sample, {}. They seem to be on another scale than the range, which is [{}, {}]. "
      "Rescale them, or settle it, as in -o 'data.range=[{}, {}]'.",
      losses.misfit(), range.low, range.high, spanned.low, spanned.high);
}

void warn_if_start_saw_holdout(const RunSetup& setup) {
  if (!setup.held_out || !setup.weights) return;
  Metadata start = setup.weights->tensors.metadata;
  if (!start.contains("classes") ||
      start["dataset_fingerprint"] != fingerprint_of(*setup.dataset) ||
      start["dataset_size"] == std::to_string(setup.dataset->size()))
    return;
  console::warn(fmt::format(
      "{} was trained on the same labelled images with another data.holdout or data.label_share. "
      "If it has seen the images that this run holds out, the scores and confidences will be too "
      "high. Give data.val new images",
      setup.weights->name));
}

void check_no_class_is_lost(const RunSetup& setup, std::span<const int64_t> unreadable) {
  if (!setup.classifies() || setup.recipe.data.limits_unreadable || unreadable.empty()) return;
  const Labels labels = setup.dataset->labels();
  check_readable({setup.dataset, labels.of_image}, unreadable, labels.classes, std::nullopt);
}

}  // namespace passl
