#pragma once

#include <span>

#include "eval/statistics/estimates.h"

/// 95% confidence intervals for scores, and for the difference between two models' accuracies.
namespace passl {

/// A statistic from 0 to 1, described to first order by what each image contributes to it.
struct Linearized {
  double value = 0;
  std::vector<double> weights{};    // [images]: each image's share of the statistic; they sum to 1
  std::vector<double> influence{};  // [images]: the statistic's error is about the sum of these
  /// Whether it averages outcomes that are 0 or 1. It is then never taken to be more precise than
  /// a binomial share with these weights, however uniform a small class happens to look.
  bool is_binomial = true;
};

/// Returns Wilson's interval at the effective number of images (Korn and Graubard, 1998).
/// `other_variance` is that of any further source of error.
Score score_of(const Linearized& statistic, const Dependence& dependence,
               double other_variance = 0);

/// Returns the accuracy, given each image's hit: 1 if it was right, 0 if not, or a mean of those.
/// If the hits are means over random draws of labels, `draws` has each draw's accuracy in percent.
Score accuracy_of(std::span<const double> hits, const Dependence& dependence,
                  std::span<const double> draws = {});

/// Returns the accuracy of `hits` minus that of `baseline`, on the same images. It extends the
/// interval of Bonett and Price (2012) to groups. `draws` has the difference in each draw of
/// labels.
Score paired_difference(std::span<const double> hits, std::span<const double> baseline,
                        const Dependence& dependence, std::span<const double> draws = {});

}  // namespace passl
