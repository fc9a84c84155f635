#pragma once

#include <cstdint>
#include <span>
#include <vector>

/// Divides labelled rows into parts, such as the folds of a cross-validation.
namespace passl {

/// The part of the rows that are always fitted, and never scored.
constexpr int32_t kNoFold = -1;

/// Returns each row's part, as an index into `shares`. A group stays whole, and each part gets
/// about its share of every class. A group that alone has some class gets kNoFold, because nothing
/// could learn that class without it. The groups' numbers do not matter, but the rows' order does.
std::vector<int32_t> stratified_parts(std::span<const int32_t> labels,
                                      std::span<const int32_t> groups,
                                      std::span<const double> shares, uint64_t seed);

/// Calls `stratified_parts` with `count` equal shares.
std::vector<int32_t> stratified_folds(std::span<const int32_t> labels,
                                      std::span<const int32_t> groups, int64_t count,
                                      uint64_t seed);

/// The rows that one round of a cross-validation fits and scores, each in ascending order.
struct FoldRows {
  std::vector<int64_t> fitted{};
  std::vector<int64_t> scored{};
};

/// Returns a round for each fold that has some of the rows, but not all.
std::vector<FoldRows> rounds_of(std::span<const int32_t> folds);

}  // namespace passl
