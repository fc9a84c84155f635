#include "jobs/training/validation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/support/error.h"
#include "core/support/even_split.h"
#include "core/support/text.h"
#include "data/inspect/identity.h"
#include "data/sources/subset.h"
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
// A classifier's validation images are compared with every training image. With more training
// images than this, the comparison waits until the first validation.
constexpr int64_t kMostToCompareAtStart = 50'000;

LabelledData at_most(int64_t most, const LabelledData& data) {
  return data.images ? data.select(spread_indices(data.images->size(), most)) : data;
}

}  // namespace

ProbeData open_validation_data(std::shared_ptr<const Dataset> train, const Recipe& recipe) {
  if (train->labels().classes.size() >= 2)
    return open_labelled(std::move(train), recipe.data.train, recipe.data.val,
                         recipe.data.decoding);
  return open_labelled(open_dataset(recipe.data.val, recipe.data.decoding), recipe.data.val, "",
                       recipe.data.decoding);
}

Separation separation_for(const Recipe& recipe) {
  return {.holdout = 0.5,
          .unreadable_share = recipe.data.limits_unreadable
                                  ? std::optional(recipe.data.unreadable_share)
                                  : std::nullopt,
          .may_divide_val = true};
}

Validator::Validator(const Recipe& recipe, const ProbeData& data, Backend& backend,
                     ProcessGroup& process_group)
    : recipe_(recipe),
      data_(data),
      process_group_(process_group),
      encoder_(recipe.training.backbone, recipe.training.precision,
               batch_size_for(recipe.training.backbone, recipe.device), backend,
               recipe.training.method->classes()),
      bad_([](const std::string& name, const std::string& reason) {
        console::warn(fmt::format("validation leaves out {}: {}", name, reason));
      }) {}

void Validator::check_images() {
  if (!classifies() || data_.train.images->size() <= kMostToCompareAtStart) choose_images();
}

void Validator::choose_images() {
  ProbeData data = data_;
  if (classifies()) {
    chosen_ = keep_unseen(data, separation_for(recipe_), process_group_);
  } else {
    data.train = at_most(kMostNeighbours, data.train);
    data.val = at_most(kMostQueries, data.val);
    chosen_ = separate_sides(data, separation_for(recipe_), process_group_);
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
  for (const Variable& variable : encoder_.store().variables().all()) {
    if (is_state(variable.region))
      encoder_.store().write(variable, trained.read(*trained.variables().find(variable.name)));
  }
  return classifies() ? score_by_classifier(chosen_->val) : score_by_knn(*chosen_);
}

Metrics Validator::score_by_knn(const ProbeData& data) {
  // Each rank classifies its own share of the queries, against the neighbours of all ranks.
  const LabelledFeatures queries = encode(data.val);
  const LabelledFeatures known = joined(process_group_, encode(data.train));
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
  const LabelledFeatures logits = encode(val);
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

LabelledFeatures Validator::encode(const LabelledData& data) {
  const EvenSplit shares{data.images->size(), process_group_.size()};
  std::vector<int64_t> indices;
  for (int64_t i = shares.begin(process_group_.rank()); i < shares.begin(process_group_.rank() + 1);
       ++i)
    indices.push_back(i);
  LabelledFeatures result{{encoder_.feature_count()}, {}};
  if (indices.empty()) return result;
  const Subset own(data.images, indices);
  const LoaderPlan plan =
      evaluation_batches(own, recipe_.data.preprocess, encoder_.batch_size(), bad_);
  Loader loader(plan, recipe_.data.loader_threads);
  std::vector<float> finite;
  for (int64_t batch = 0; batch < plan.end_batch; ++batch) {
    encoder_.embed(loader.next(), [&](int64_t sample, std::span<const float> row) {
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
