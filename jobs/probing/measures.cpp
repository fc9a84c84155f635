#include "jobs/probing/measures.h"

#include <algorithm>
#include <set>

#include "core/support/error.h"
#include "eval/statistics/class_scores.h"
#include "eval/statistics/intervals.h"

namespace passl {
namespace {

Measure measure_top1(std::string name, const Predictions& own, const Predictions* first,
                     const Dependence& dependence) {
  Measure measure{.name = std::move(name), .score = accuracy_of(own.hits(), dependence)};
  if (first != nullptr)
    measure.versus_first = paired_difference(own.hits(), first->hits(), dependence);
  return measure;
}

Measure measure_draws(std::string name, const Estimate& own, const Estimate* first,
                      const Dependence& dependence) {
  Measure measure{.name = std::move(name), .score = accuracy_of(own.hits, dependence, own.draws)};
  if (first == nullptr) return measure;
  std::vector<double> gains(own.draws.size());
  std::ranges::transform(own.draws, first->draws, gains.begin(), std::minus{});
  measure.versus_first = paired_difference(own.hits, first->hits, dependence, gains);
  return measure;
}

}  // namespace

std::vector<Measure> measures_of(const ProbeScores& scores, const ProbeScores* first) {
  const bool is_paired = first != nullptr;
  require(!is_paired || first->val_samples == scores.val_samples,
          "the checkpoints were scored on different images");
  const Dependence& dependence = scores.dependence;
  std::vector<Measure> measures{
      measure_top1("linear_top1", scores.linear, is_paired ? &first->linear : nullptr, dependence),
      {.name = "linear_top5", .score = accuracy_of(scores.linear.hits(5), dependence)},
      {.name = "linear_balanced", .score = balanced_accuracy(scores.linear, dependence)},
      {.name = "linear_macro_f1", .score = macro_f1(scores.linear, dependence)},
      {.name = "linear_auroc", .score = macro_auroc(scores.linear, dependence)},
      measure_top1("knn_top1", scores.knn, is_paired ? &first->knn : nullptr, dependence),
      {.name = "knn_balanced", .score = balanced_accuracy(scores.knn, dependence)},
      {.name = "knn_macro_f1", .score = macro_f1(scores.knn, dependence)}};
  if (scores.sgd) {
    const Predictions& sgd = scores.sgd->predictions;
    measures.push_back(measure_top1(
        "sgd_top1", sgd, is_paired && first->sgd ? &first->sgd->predictions : nullptr, dependence));
    measures.push_back({.name = "sgd_top5", .score = accuracy_of(sgd.hits(5), dependence)});
    measures.push_back({.name = "sgd_balanced", .score = balanced_accuracy(sgd, dependence)});
  }
  for (size_t i = 0; i < scores.few_labels.size(); ++i) {
    const FewLabelScores& few = scores.few_labels[i];
    measures.push_back(measure_draws(few_label_name("linear", few.fraction), few.linear_top1,
                                     is_paired ? &first->few_labels[i].linear_top1 : nullptr,
                                     dependence));
    measures.push_back(measure_draws(few_label_name("knn", few.fraction), few.knn_top1,
                                     is_paired ? &first->few_labels[i].knn_top1 : nullptr,
                                     dependence));
  }
  return measures;
}

const Measure& CheckpointScores::measure(const std::string& name) const {
  const auto found = std::ranges::find(measures, name, &Measure::name);
  require(found != measures.end(), "there is no measure named {}", name);
  return *found;
}

std::string few_label_name(const char* probe, double fraction) {
  return fmt::format("{}_{}", probe, fraction);
}

int64_t group_count(const ProbeScores& scores) {
  return std::ssize(std::set(scores.dependence.groups.begin(), scores.dependence.groups.end()));
}

}  // namespace passl
