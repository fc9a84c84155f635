#include "eval/explore/clusters.h"

#include <algorithm>
#include <numeric>

#include "core/support/interruption.h"
#include "core/support/random.h"
#include "eval/numerics/products.h"

namespace passl {
namespace {

/// Draws each centre with a chance in proportion to its squared distance from the earlier ones
/// (k-means++, by Arthur and Vassilvitskii).
Matrix first_centres(const Matrix& rows, int64_t count) {
  Random random = Random(0).at("centres");
  std::vector<double> distances(rows.rows(), 2);
  std::vector<double> totals(rows.rows());
  Matrix centres{rows.columns};
  while (centres.rows() < count) {
    Interruption::check();
    std::partial_sum(distances.begin(), distances.end(), totals.begin());
    if (totals.back() <= 0) break;
    const int64_t drawn =
        std::ranges::upper_bound(totals, random.uniform() * totals.back()) - totals.begin();
    centres.append(rows.row(drawn));
    for (int64_t i = 0; i < rows.rows(); ++i)
      distances[i] =
          std::clamp<double>(1 - dot_product(rows.row(i), rows.row(drawn)), 0, distances[i]);
  }
  return centres;
}

void append_nearest(Backend& backend, const Matrix& rows, const Matrix& centres,
                    Clustering& result) {
  for_each_product_row(backend, rows, centres, [&](int64_t /*i*/, std::span<const float> cosines) {
    const auto nearest = std::ranges::max_element(cosines);
    result.clusters.push_back(static_cast<int32_t>(nearest - cosines.begin()));
    result.cosines.push_back(*nearest);
  });
}

Matrix fit_centres(Backend& backend, const Matrix& rows, int64_t count) {
  constexpr int kMostRounds = 30;
  Matrix centres = first_centres(rows, count);
  std::vector<int32_t> before;
  for (int round = 0; round < kMostRounds; ++round) {
    Clustering now;
    append_nearest(backend, rows, centres, now);
    if (now.clusters == before) break;
    before = std::move(now.clusters);
    for (const int32_t cluster : before) std::ranges::fill(centres.row(cluster), 0);
    for (int64_t i = 0; i < rows.rows(); ++i) {
      const std::span<float> centre = centres.row(before[i]);
      std::ranges::transform(centre, rows.row(i), centre.begin(), std::plus());
    }
    for (int64_t c = 0; c < centres.rows(); ++c) normalize(centres.row(c));
  }
  return centres;
}

void number_by_size(std::vector<int32_t>& clusters, int64_t count) {
  std::vector<int64_t> sizes(count);
  for (const int32_t cluster : clusters) ++sizes[cluster];
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t cluster) { return sizes[cluster]; });
  std::vector<int32_t> numbers(count);
  for (int32_t place = 0; place < count; ++place) numbers[order[place]] = place;
  for (int32_t& cluster : clusters) cluster = numbers[cluster];
}

}  // namespace

Clustering cluster_rows(Backend& backend, const Matrix& directions, std::span<const int64_t> chosen,
                        int64_t count) {
  constexpr size_t kRowsAtOnce = 1 << 14;
  std::vector<int64_t> fitted =
      fixed_sample(std::ssize(chosen), std::max<int64_t>(20'000, 5 * count));
  for (int64_t& place : fitted) place = chosen[place];
  const Matrix centres =
      fit_centres(backend, rows_at(directions, fitted), std::min(count, std::ssize(fitted)));
  Clustering result;
  for (size_t first = 0; first < chosen.size(); first += kRowsAtOnce)
    append_nearest(
        backend,
        rows_at(directions, chosen.subspan(first, std::min(kRowsAtOnce, chosen.size() - first))),
        centres, result);
  number_by_size(result.clusters, centres.rows());
  return result;
}

std::vector<std::vector<int64_t>> members_of(const Clustering& clustering) {
  std::vector<std::vector<int64_t>> members(std::ranges::max(clustering.clusters) + 1);
  for (int64_t i = 0; i < std::ssize(clustering.clusters); ++i)
    members[clustering.clusters[i]].push_back(i);
  for (std::vector<int64_t>& own : members)
    std::ranges::stable_sort(own, std::greater(), [&](int64_t i) { return clustering.cosines[i]; });
  return members;
}

}  // namespace passl
