#include "jobs/training/health_watch.h"

#include <algorithm>

#include <fmt/core.h>

#include "eval/features/health.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

constexpr int64_t kJudgedEvery = 20;  // steps, whatever log_every is
constexpr int kBadToWarn = 4;
constexpr double kLeastSpread = 0.02;
constexpr double kLeastRank = 2;
constexpr double kLeastRankInBf16 = 2.5;  // its rounding passes for a few faint directions

}  // namespace

bool HealthWatch::is_due(int64_t step) const {
  return step % recipe_.log_every == 0 || step % kJudgedEvery == 0 || step == recipe_.end_step;
}

Metrics HealthWatch::observe(int64_t step, const StepResult& result) {
  Metrics metrics;
  if (!result.committed) return metrics;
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
    judge(step, health.spread, health.effective_rank,
          std::min(sample.columns, std::ssize(values) / sample.columns));
  }
  return metrics;
}

void HealthWatch::judge(int64_t step, double spread, double rank, int64_t most_rank) {
  const double least_rank =
      recipe_.training.precision == Precision::bf16 ? kLeastRankInBf16 : kLeastRank;
  const bool is_bad = spread < kLeastSpread || (rank < least_rank && most_rank >= 8);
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
      step - (kBadToWarn - 1) * kJudgedEvery, spread, rank, most_rank,
      remedy.empty() ? "" : ", " + remedy);
  console::warn(warning);
}

}  // namespace passl
