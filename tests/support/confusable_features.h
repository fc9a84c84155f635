#pragma once

#include <algorithm>
#include <cmath>

#include "core/support/random.h"
#include "eval/features/feature_table.h"
#include "eval/numerics/linear_algebra.h"
#include "eval/numerics/products.h"

namespace passl::test {

/// Appends rows, sorted by class, that are hard to fit in the ways that a backbone's features are.
/// Each is a rectified, noisy mixture of up to 256 factors whose variances fall as 1 / rank, so the
/// columns are strongly correlated. Classes come in families of 10 and of 100 that share most of
/// their factors, some rows show their class far more faintly than others, and one in 16 shows a
/// random class.
inline void append_confusable_features(Backend& backend, FeatureTable& table, int64_t rows,
                                       int64_t columns, int64_t classes, Random random) {
  const int64_t factors = std::clamp<int64_t>(columns / 2, 1, 256);
  const auto normal = [&](Random source) {
    std::vector<double> values(factors);
    source.fill_normal(values, 1);
    return values;
  };
  Matrix mixing{factors};
  for (int64_t c = 0; c < columns; ++c) {
    const std::vector<double> weights = normal(Random(0).at("mixing").at(c));
    for (int64_t f = 0; f < factors; ++f)
      mixing.values.push_back(weights[f] / std::sqrt((f + 1) * (std::log(factors) + 0.58)));
  }

  std::vector<std::vector<double>> centres;
  for (int64_t label = 0; label < classes; ++label) {
    centres.push_back(normal(Random(0).at("class").at(label)));
    for (const int64_t size : {10, 100})
      add_scaled(centres.back(), 1, normal(Random(0).at("family").at(size).at(label / size)));
  }

  const double spread = 0.55 * std::pow(256.0 / factors, 0.25);
  std::vector<uint8_t> noise(columns);
  std::vector<float> row(columns);
  for (int32_t label = 0; label < classes; ++label) {
    Matrix hidden{factors};
    for (int64_t i = label * rows / classes; i < (label + 1) * rows / classes; ++i) {
      const int64_t shown = random.chance(1.0 / 16) ? random.below(classes) : label;
      std::vector<double> values = normal(random.at(i));
      add_scaled(values, spread * random.uniform(0.25, 1.5), centres[shown]);
      hidden.append(std::vector<float>(values.begin(), values.end()));
    }
    if (hidden.values.empty()) continue;
    for_each_product_row(backend, hidden, mixing, [&](int64_t /*i*/, std::span<const float> mixed) {
      random.fill_bytes(noise);
      for (int64_t c = 0; c < columns; ++c)
        row[c] = std::max(mixed[c] + static_cast<float>(noise[c]) / 148 - 1.16F, 0.0F);
      table.append(row, label);
    });
  }
}

}  // namespace passl::test
