#include "core/support/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace passl {
namespace {

constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31U);
}

uint64_t combine(uint64_t key, uint64_t word) { return mix(key ^ mix(word + kGoldenRatio)); }

}  // namespace

uint64_t hash_text(std::string_view text, uint64_t state) {
  for (const char letter : text) state = mix(state + kGoldenRatio + static_cast<uint8_t>(letter));
  return combine(state, text.size());
}

Random::Random(uint64_t seed) : key_(mix(seed + kGoldenRatio)) {}

Random Random::at(int64_t index) const { return Random(combine(key_, index)); }

Random Random::at(std::string_view name) const { return Random(hash_text(name, key_)); }

uint64_t Random::bits() { return mix(key_ + ++drawn_ * kGoldenRatio); }

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11U) * 0x1p-53);
}

// The bias of the remainder is count / 2^64: far below anything a run could show.
int64_t Random::below(int64_t count) { return static_cast<int64_t>(bits() % count); }

// This is Marsaglia's polar method, which yields two values at a time.
void Random::fill_normal(std::span<double> values, double deviation) {
  for (size_t i = 0; i < values.size();) {
    const double u = uniform(-1, 1);
    const double v = uniform(-1, 1);
    const double square = u * u + v * v;
    if (square >= 1 || square == 0) continue;
    const double scale = deviation * std::sqrt(-2 * std::log(square) / square);
    values[i++] = u * scale;
    if (i < values.size()) values[i++] = v * scale;
  }
}

void Random::fill_bytes(std::span<uint8_t> bytes) {
  for (size_t i = 0; i < bytes.size(); i += sizeof(uint64_t)) {
    const uint64_t word = bits();
    std::memcpy(&bytes[i], &word, std::min(sizeof(word), bytes.size() - i));
  }
}

// A Feistel network permutes the integers below the next power of four. Applying it again until the
// value is back in range restricts the permutation to [0, count). Each half has at least three
// bits, because smaller ones mix poorly.
int64_t Random::permuted(int64_t index, int64_t count) const {
  constexpr uint64_t kRounds = 10;
  const auto width = static_cast<uint64_t>(std::bit_width(static_cast<uint64_t>(count - 1)));
  const uint64_t half = std::max<uint64_t>(3, (width + 1) / 2);
  const uint64_t mask = (uint64_t{1} << half) - 1;
  auto value = static_cast<uint64_t>(index);
  do {
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t right = value & mask;
      const uint64_t left = (value >> half) ^ (combine(key_, right * kRounds + round) & mask);
      value = (right << half) | left;
    }
  } while (value >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(value);
}

}  // namespace passl
