#pragma once

// Counter-based random numbers, which make a run a function of its seed alone.

#include <cstdint>
#include <span>
#include <string_view>

namespace passl {

/// A sequence of random numbers, each of which is a pure function of a key and its position in the
/// sequence.
///
/// Keys form a tree, as in `Random(seed).at("view").at(epoch).at(sample)`, so any thread can make
/// any draw and no state needs saving. The distributions are written here because those of <random>
/// differ between standard libraries. Changing any of this changes every run.
class Random {
 public:
  explicit Random(uint64_t seed);

  /// These two derive an independent sequence. It does not depend on what has been drawn from this
  /// one.
  Random at(int64_t index) const;
  Random at(std::string_view name) const;

  uint64_t bits();
  /// Draws a number from [low, high).
  double uniform(double low = 0, double high = 1);
  /// Draws an integer from [0, count).
  int64_t below(int64_t count);
  bool chance(double probability) { return uniform() < probability; }
  void fill_normal(std::span<double> values, double deviation);
  void fill_bytes(std::span<uint8_t> bytes);

  /// Returns the image of `index` under this key's random permutation of [0, count), in constant
  /// time and memory.
  int64_t permuted(int64_t index, int64_t count) const;

 private:
  uint64_t key_;
  uint64_t drawn_ = 0;
};

/// Hashes `text`, starting from `state`. The result is the same on every platform.
uint64_t hash_text(std::string_view text, uint64_t state = 0);

}  // namespace passl
