#pragma once

#include <cstdint>
#include <vector>

/// The plain data in which scores carry their uncertainty. This header is installed.
namespace passl {

/// A score in percent, or a difference in percentage points, with its 95% confidence interval. All
/// three are NaN if the score is not defined.
struct Score {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// What keeps the outcomes of the scored images from being independent.
struct Dependence {
  /// The group of each image, such as its patient, numbered from 0. It is empty without groups.
  std::vector<int32_t> groups{};
  /// Whether each image also helped to fit the classifiers that scored the others.
  bool is_cross_validated = false;
};

/// Returns "better" or "worse" if a difference's interval excludes 0, and otherwise "unclear".
inline const char* verdict_of(const Score& difference) {
  if (difference.low > 0) return "better";
  return difference.high < 0 ? "worse" : "unclear";
}

}  // namespace passl
