#include "eval/statistics/intervals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/support/error.h"

namespace passl {
namespace {

constexpr double kNormalQuantile = 1.959963984540054;  // at 97.5%

/// In cross-validation, two images each help to fit the classifier that scores the other, so their
/// outcomes are correlated. No unbiased estimate of that exists (Bengio and Grandvalet, 2004). The
/// variance is multiplied by this instead, which tests/eval/statistics_test.cpp holds to account.
constexpr double kCrossValidationInflation = 1.5;

double squared(double value) { return value * value; }

double total_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double sum_of_squares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

/// Returns the 97.5% quantile of Student's t. The degrees of freedom need not be whole.
double student_quantile(double freedom) {
  const double x = 1 / std::max(freedom, 1.0);
  // This is the Cornish-Fisher series, with a last term that makes it exact at one degree.
  return kNormalQuantile +
         x * (2.37227 + x * (2.82250 + x * (2.55585 + x * (1.58953 + x * 1.406))));
}

/// The images' weights and influences, summed within each group that has any.
struct GroupSums {
  GroupSums(std::span<const double> image_weights, std::span<const double> image_values,
            std::span<const int32_t> groups) {
    require(groups.empty() || groups.size() == image_weights.size(), "each image needs a group");
    std::vector<int64_t> places(groups.empty() ? 0 : std::ranges::max(groups) + 1, -1);
    for (size_t i = 0; i < image_weights.size(); ++i) {
      int64_t alone = -1;
      int64_t& place = groups.empty() ? alone : places[groups[i]];
      if (place < 0) {
        place = std::ssize(weights);
        add(0, 0);
      }
      weights[place] += image_weights[i];
      values[place] += image_values[i];
    }
  }

  void add(double weight, double value) {
    weights.push_back(weight);
    values.push_back(value);
  }

  /// Kish's effective number of groups, which is lower than their count if they differ in weight.
  double effective_count() const { return squared(total_of(weights)) / sum_of_squares(weights); }

  /// The variance of the sum of the values over the sum of the weights, by the jackknife that
  /// leaves out one group at a time. It needs two groups.
  double variance() const {
    const double weight = total_of(weights);
    const double mean = total_of(values) / weight;
    double sum = 0;
    for (size_t g = 0; g < weights.size(); ++g)
      sum += squared((values[g] - mean * weights[g]) / (weight - weights[g]));
    return sum * (1 - 1 / static_cast<double>(weights.size()));
  }

  std::vector<double> weights;
  std::vector<double> values;
};

/// Returns the lower end of Wilson's interval. It is too high after only one, two or three events,
/// so Poisson's bound replaces it there (Brown, Cai and DasGupta, 2001).
double wilson_low(double share, double count) {
  constexpr std::array kPoissonBounds{0.0, 0.0513, 0.3554, 0.8177, 1.3663};
  const double z = kNormalQuantile;
  const double events = share * count;
  double low =
      (events + z * z / 2 - z * std::sqrt(events * (1 - share) + z * z / 4)) / (count + z * z);
  if (events < 3.5) {
    const auto whole = static_cast<size_t>(events);
    low = std::min(low, std::lerp(kPoissonBounds.at(whole), kPoissonBounds.at(whole + 1),
                                  events - std::floor(events)) /
                            count);
  }
  return std::clamp(low, 0.0, share);
}

/// Returns the variance of the mean of percentages, as a share. It is enlarged so that the normal
/// quantile gives Student's interval.
double variance_over_draws(std::span<const double> draws) {
  if (draws.size() < 2) return 0;
  const auto count = static_cast<double>(draws.size());
  const double mean = total_of(draws) / count;
  double sum = 0;
  for (const double draw : draws) sum += squared((draw - mean) / 100);
  return sum / (count - 1) / count * squared(student_quantile(count - 1) / kNormalQuantile);
}

double inflation_for(const Dependence& dependence) {
  return dependence.is_cross_validated ? kCrossValidationInflation : 1;
}

}  // namespace

Score score_of(const Linearized& statistic, const Dependence& dependence, double other_variance) {
  const double share = std::clamp(statistic.value, 0.0, 1.0);
  const GroupSums groups(statistic.weights, statistic.influence, dependence.groups);
  if (groups.weights.size() < 2) return {.value = 100 * share, .low = 0, .high = 100};

  const bool has_groups = groups.weights.size() < statistic.weights.size();
  double variance = sum_of_squares(statistic.influence);
  if (has_groups) variance = std::max(variance, groups.variance());
  // A few errors cannot show how errors cluster. So the evidence gets one imagined error that takes
  // its whole group along, and a perfect score counts each group as a single image.
  const double one_image = sum_of_squares(statistic.weights);
  double count = (share * (1 - share) + one_image) /
                 (variance + other_variance + one_image / groups.effective_count());
  if (statistic.is_binomial) count = std::min(count, 1 / one_image);
  if (has_groups)
    count *= squared(kNormalQuantile / student_quantile(groups.effective_count() - 1));
  count /= inflation_for(dependence);
  return {.value = 100 * share,
          .low = 100 * wilson_low(share, count),
          .high = 100 * std::max(share, 1 - wilson_low(1 - share, count))};
}

Score accuracy_of(std::span<const double> hits, const Dependence& dependence,
                  std::span<const double> draws) {
  const auto images = static_cast<double>(hits.size());
  Linearized mean{.value = total_of(hits) / images,
                  .weights = std::vector<double>(hits.size(), 1 / images)};
  for (const double hit : hits) mean.influence.push_back((hit - mean.value) / images);
  Score score = score_of(mean, dependence, variance_over_draws(draws));
  score.value = 100 * total_of(hits) / images;  // rounded as Predictions::top1 is
  return score;
}

Score paired_difference(std::span<const double> hits, std::span<const double> baseline,
                        const Dependence& dependence, std::span<const double> draws) {
  require(hits.size() == baseline.size(), "a paired test needs the same images");
  const auto images = static_cast<double>(hits.size());
  std::vector<double> gains(hits.size());
  std::ranges::transform(hits, baseline, gains.begin(), std::minus{});
  const double value = 100 * total_of(gains) / images;
  GroupSums groups(std::vector<double>(hits.size(), 1), gains, dependence.groups);
  if (groups.weights.size() < 2) return {.value = value, .low = -100, .high = 100};

  const double quantile = student_quantile(groups.effective_count() - 1);
  // Each model wins one imagined group, so that a handful of differences gives no false certainty.
  // Its margin is the usual one where they differ, and nears a whole group if they seldom do.
  const double size = images / static_cast<double>(groups.weights.size());
  const auto differing = [](const std::vector<double>& values) {
    return static_cast<double>(
        std::ranges::count_if(values, [](double gain) { return std::abs(gain) > 1e-9; }));
  };
  const double usual = sum_of_squares(groups.values) / std::max(differing(groups.values), 1.0);
  const double margin = std::sqrt(std::lerp(usual, size * size, 1 / (differing(gains) + 1)));
  groups.add(std::max(size, margin), margin);
  groups.add(std::max(size, margin), -margin);

  const double centre = 100 * total_of(gains) / total_of(groups.weights);
  const double reach =
      100 * quantile *
      std::sqrt(groups.variance() * inflation_for(dependence) + variance_over_draws(draws));
  return {.value = value,
          .low = std::clamp(centre - reach, -100.0, value),
          .high = std::clamp(centre + reach, value, 100.0)};
}

}  // namespace passl
