#include "jobs/training/validation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/support/error.h"
#include "core/support/even_split.h"
#include "core/support/text.h"
#include "data/index/labels.h"
#include "data/inspect/identity.h"
#include "data/sources/subset.h"
#include "eval/probes/ridge.h"
#include "eval/probes/scores.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

// kNN uses a subset of each side, so that validation stays cheap on a large dataset.
constexpr int64_t kMostNeighbours = 20'000;
constexpr int64_t kMostQueries = 10'000;
constexpr int64_t kMostVotes = 20;
constexpr int64_t kMostForMerit = 5'000;
// A classifier's validation images are compared with every training image. With more training
// images than this, the comparison waits until the first validation.
constexpr int64_t kMostToCompareAtStart = 50'000;

void copy_weights(const Store& trained, Encoder& encoder) {
  for (const Variable& variable : encoder.store().variables().all()) {
    if (is_state(variable.region))
      encoder.store().write(variable, trained.read(*trained.variables().find(variable.name)));
  }
}

}  // namespace

LabelledData at_most(int64_t most, const LabelledData& data) {
  return data.images ? data.select(spread_indices(data.images->size(), most)) : data;
}

bool is_backbone_judged(const Recipe& recipe) {
  return recipe.training.method->classes() == 0 ||
         (recipe.start.has_weights() && recipe.training.backbone.has_trainable_weights());
}

LabelledData half_of(const LabelledData& val, ValidationHalf half) {
  // The images of each class go to the two halves in turn.
  std::map<int32_t, int> seen;
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < std::ssize(val.labels); ++i) {
    if ((seen[val.labels[i]]++ % 2 == 0) == (half == ValidationHalf::judging)) indices.push_back(i);
  }
  return val.select(std::move(indices));
}

ProbeData open_validation_data(const TrainingImages& images, const Recipe& recipe) {
  const DataSettings& data = recipe.data;
  const std::shared_ptr<const Dataset>& train = images.trained;
  const NamedImages val = data.val.empty()
                              ? NamedImages{images.held_out, data.train}
                              : NamedImages{open_dataset(data.val, data.decoding), data.val};
  const std::vector<std::string> classes = train->labels().classes;
  const std::vector<std::string> wanted = val.images->labels().classes;
  // Unlabelled images often lie in folders too, by date or by patient. Those are no classes.
  const bool has_same_labels =
      recipe.training.method->classes() > 0 || wanted.empty() ||
      std::ranges::find_first_of(wanted, classes, {}, class_key, class_key) != wanted.end();
  ProbeData opened = classes.size() >= 2 && has_same_labels
                         ? open_labelled({train, data.train}, val)
                         : open_labelled(val, {});
  if (data.val.empty()) opened.val.groups = images.held_out_groups;
  return opened;
}

Separation separation_for(const Recipe& recipe) {
  return {.holdout = 0.5,
          .unreadable_share = recipe.data.limits_unreadable
                                  ? std::optional(recipe.data.unreadable_share)
                                  : std::nullopt,
          .may_divide_val = true,
          .takes_any_remainder = recipe.data.val.empty()};
}

Validator::Validator(const Recipe& recipe, const ProbeData& data, Backend& backend,
                     ProcessGroup& process_group)
    : recipe_(recipe),
      data_(data),
      process_group_(process_group),
      encoder_(recipe.training.backbone, recipe.training.precision,
               batch_size_for(recipe.training.backbone, recipe.device), backend,
               {.classes = recipe.training.method->classes()}),
      bad_([](const std::string& name, const std::string& reason) {
        console::warn(fmt::format("validation leaves out {}: {}", name, reason));
      }) {
  if (!classifies() || !is_backbone_judged(recipe)) return;
  backbone_encoder_.emplace(recipe.training.backbone, recipe.training.precision,
                            encoder_.batch_size(), backend);
}

void Validator::check_images() {
  if (!classifies() || data_.train.images->size() <= kMostToCompareAtStart) choose_images();
}

void Validator::choose_images() {
  ProbeData data = data_;
  if (classifies()) {
    chosen_ = keep_unseen(data, separation_for(recipe_), process_group_);
  } else {
    // One set is divided before it is cut down, so that its sides are those of the verdict.
    const bool is_one_set = !data.val.images;
    if (is_one_set) data = separate_sides(data, separation_for(recipe_), process_group_);
    data.train = at_most(kMostNeighbours, data.train);
    data.val = at_most(kMostQueries, data.val);
    chosen_ = is_one_set ? data : separate_sides(data, separation_for(recipe_), process_group_);
  }
  if (overlap() == 0) return;
  console::warn(fmt::format("data.train and data.val share {}, which validation {}",
                            counted(overlap(), "image"),
                            classifies() ? "does not score" : "keeps to one side"));
}

Metrics Validator::score(const Store& trained) {
  try {
    if (!chosen_ && !has_given_up_) choose_images();
  } catch (const InputError& error) {
    has_given_up_ = true;
    console::warn(fmt::format("there is no validation, because {}", error.what()));
  }
  if (!chosen_) return {};
  const ProbeData& data = *chosen_;
  copy_weights(trained, encoder_);
  if (!classifies()) return score_by_knn(data);
  if (backbone_encoder_) {
    copy_weights(trained, *backbone_encoder_);
    const LabelledData half = at_most(kMostForMerit, half_of(data.val, ValidationHalf::choosing));
    find_merit(joined(process_group_, encode(*backbone_encoder_, half)));
  }
  return score_by_classifier(data.val);
}

void Validator::find_merit(const LabelledFeatures& features) {
  if (!process_group_.is_rank_zero()) return;
  LabelledFeatures some{{features.features.columns}, {}};
  for (const int64_t row : spread_indices(std::ssize(features.labels), kMostForMerit)) {
    some.features.append(features.features.row(row));
    some.labels.push_back(features.labels[row]);
  }
  merit_ = leave_one_out_accuracy(some);
}

Metrics Validator::score_by_knn(const ProbeData& data) {
  // Each rank classifies its own share of the queries, against the neighbours of all ranks.
  const LabelledFeatures queries = encode(encoder_, data.val);
  const LabelledFeatures known = joined(process_group_, encode(encoder_, data.train));
  find_merit(known);
  const std::vector<int32_t>& labels = queries.labels;
  int64_t right = 0;
  if (!labels.empty() && !known.labels.empty()) {
    const std::vector<int32_t> votes =
        knn_predict(*make_backend(Precision::fp32), known, queries.features,
                    {std::min(kMostVotes, neighbours_for(known.labels))});
    for (size_t i = 0; i < labels.size(); ++i) right += votes[i] == labels[i] ? 1 : 0;
  }
  return {{"knn_top1", percent(right, labels.size())}};
}

Metrics Validator::score_by_classifier(const LabelledData& val) {
  const LabelledFeatures logits = encode(encoder_, val);
  const std::vector<int32_t>& labels = logits.labels;
  std::vector<int64_t> ranks(labels.size());
  for (int64_t i = 0; i < std::ssize(labels); ++i)
    ranks[i] = rank_of(labels[i], logits.features.row(i));
  const auto within = [&](int64_t top) {
    return percent(std::ranges::count_if(ranks, [=](int64_t rank) { return rank < top; }),
                   ranks.size());
  };
  return {{"top1", within(1)}, {"top5", within(5)}};
}

LabelledFeatures Validator::encode(Encoder& encoder, const LabelledData& data) {
  const EvenSplit shares{data.images->size(), process_group_.size()};
  std::vector<int64_t> indices;
  for (int64_t i = shares.begin(process_group_.rank()); i < shares.begin(process_group_.rank() + 1);
       ++i)
    indices.push_back(i);
  LabelledFeatures result{{encoder.feature_count()}, {}};
  if (indices.empty()) return result;
  const Subset own(data.images, indices);
  const LoaderPlan plan =
      evaluation_batches(own, recipe_.data.preprocess, encoder.batch_size(), bad_);
  Loader loader(plan, recipe_.data.loader_threads);
  std::vector<float> finite;
  for (int64_t batch = 0; batch < plan.end_batch; ++batch) {
    encoder.embed(loader.next(), [&](int64_t sample, std::span<const float> row) {
      finite.assign(row.begin(), row.end());
      std::ranges::replace_if(finite, [](float x) { return !std::isfinite(x); }, 0.0F);
      result.features.append(finite);
      result.labels.push_back(data.labels[indices[sample]]);
    });
  }
  return result;
}

double Validator::percent(int64_t right, size_t images) {
  const auto total = [&](int64_t own) {
    const std::vector<int64_t> all = process_group_.all_gather(own, kEvaluation);
    return static_cast<double>(std::reduce(all.begin(), all.end()));
  };
  const double hits = total(right);
  return 100 * hits / total(static_cast<int64_t>(images));
}

std::string Validator::describe(const Metrics& scores) const {
  std::vector<std::string> parts;
  for (const auto& [key, value] : scores) {
    if (key != "top5" || data_.classes > 5) parts.push_back(fmt::format("{} {:.2f}%", key, value));
  }
  return join(parts, "   ");
}

}  // namespace passl
