#include "jobs/training/monitoring/health_watch.h"

#include <algorithm>

#include <fmt/core.h>

#include "jobs/output/console.h"

namespace passl {
namespace {

// The features are judged every kJudgedEvery steps, whatever log_every is. The warning comes once
// they have been below the least spread or rank kBadToWarn times in a row.
constexpr int64_t kJudgedEvery = 20;
constexpr int kBadToWarn = 4;
constexpr double kLeastSpread = 0.02;
constexpr double kLeastRank = 2;
constexpr double kLeastRankInBf16 = 2.5;  // rounding noise looks like a few faint directions

}  // namespace

bool HealthWatch::is_due(int64_t step) const {
  return step % recipe_.output.log_every == 0 || step % kJudgedEvery == 0 ||
         step == recipe_.end_step;
}

Metrics HealthWatch::observe(int64_t step, const StepResult& result) {
  Metrics metrics;
  if (!result.committed) return metrics;
  // The first sample is the backbone's [images, features]. A second is the method's embedding.
  for (const Sample& sample : result.samples) {
    const std::string own(reinterpret_cast<const char*>(sample.values.data()),
                          sample.values.size() * sizeof(double));
    std::string all;
    for (const std::string& part : process_group_.all_gather(own, "the sample of features"))
      all += part;
    if (!process_group_.is_rank_zero()) continue;
    const std::vector<double> values = decode(std::as_bytes(std::span(all)), DType::f64);
    const Health health = measure_health(values, sample.columns);
    const bool is_backbones = metrics.empty();
    metrics[is_backbones ? "feature_spread" : "embedding_spread"] = health.spread;
    metrics[is_backbones ? "effective_rank" : "embedding_rank"] = health.effective_rank;
    if (&sample != &result.samples.back() || step % kJudgedEvery != 0) continue;
    check_collapse(step, health, std::min(sample.columns, std::ssize(values) / sample.columns));
  }
  return metrics;
}

void HealthWatch::check_collapse(int64_t step, const Health& health, int64_t full_rank) {
  const double least_rank =
      recipe_.training.precision == Precision::bf16 ? kLeastRankInBf16 : kLeastRank;
  // A low rank says nothing if the sample has only a few rows or columns.
  const bool is_bad =
      health.spread < kLeastSpread || (health.effective_rank < least_rank && full_rank >= 8);
  bad_in_a_row_ = is_bad ? bad_in_a_row_ + 1 : 0;
  if (bad_in_a_row_ < kBadToWarn || has_warned()) return;
  const std::string remedy = recipe_.training.method->collapse_remedy();
  has_warned_ = true;
  const std::string warning = fmt::format(
      "the features have collapsed: since step {}, all images look alike to the "
      "network (spread {:.2g}, effective rank {:.1f} of {}), "
      "whatever the loss says. Try a lower optimizer.lr or optimizer.weight_decay, "
      "more schedule.warmup_epochs{}. "
      "`passl_data preview` shows whether the views differ.",
      step - (kBadToWarn - 1) * kJudgedEvery, health.spread, health.effective_rank, full_rank,
      remedy.empty() ? "" : ", " + remedy);
  console::warn(warning);
}

}  // namespace passl
