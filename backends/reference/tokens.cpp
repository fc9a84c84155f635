// The reference definitions of the operations on sequences of tokens.
#include "core/operations/tokens.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backends/reference/operations.h"

namespace passl::reference {
namespace {

using TokenRows = std::vector<std::vector<double>>;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(std::span<double> sum, double factor, std::span<const double> term) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * term[i];
}

/// One head of one image. Its parts 0, 1 and 2 are the queries, keys and values.
struct AttentionHead {
  /// These two return where a token's channels begin, in qkv and in y.
  int64_t start(int64_t token, int64_t part) const {
    return (((image * sizes.tokens + token) * 3 + part) * sizes.heads + head) * sizes.head_width;
  }
  int64_t start(int64_t token) const {
    return ((image * sizes.tokens + token) * sizes.heads + head) * sizes.head_width;
  }
  int64_t place_of_log_sum(int64_t token) const {
    return (image * sizes.heads + head) * sizes.tokens + token;
  }

  /// Turns a part by the rotations, forwards with a `sense` of 1 and backwards with -1.
  TokenRows rotated(TokenRows rows, int64_t part, double sense) const {
    const int64_t half = sizes.head_width / 2;
    for (int64_t position = 0; part < 2 && position < sizes.rotated; ++position) {
      std::vector<double>& row = rows[sizes.tokens - sizes.rotated + position];
      for (int64_t i = 0; i < half; ++i) {
        const double cosine = call.in(op::Attention::cosines)[position * half + i];
        const double sine = call.in(op::Attention::sines)[position * half + i] * sense;
        const double first = row[i];
        row[i] = first * cosine - row[i + half] * sine;
        row[i + half] = row[i + half] * cosine + first * sine;
      }
    }
    return rows;
  }

  TokenRows read(int64_t part) const {
    TokenRows rows;
    for (int64_t token = 0; token < sizes.tokens; ++token) {
      const auto given = call.in(op::Attention::qkv).subspan(start(token, part), sizes.head_width);
      rows.emplace_back(given.begin(), given.end());
    }
    return rotated(rows, part, 1);
  }

  double scale() const { return 1 / std::sqrt(static_cast<double>(sizes.head_width)); }

  const Call& call;
  op::AttentionSizes sizes;
  int64_t image;
  int64_t head;
};

std::vector<AttentionHead> heads_of(const op::Attention& op, const Call& call) {
  const op::AttentionSizes sizes(op, call.operation);
  std::vector<AttentionHead> heads;
  heads.reserve(sizes.images * sizes.heads);
  for (int64_t i = 0; i < sizes.images * sizes.heads; ++i)
    heads.push_back({call, sizes, i / sizes.heads, i % sizes.heads});
  return heads;
}

}  // namespace

void run(const op::SpliceTokens& op, const Call& call) {
  const op::SpliceSizes sizes(call.operation);
  const auto prefix = call.in(op::SpliceTokens::prefix);
  const auto positions = call.in(op::SpliceTokens::positions);
  const int64_t given = sizes.given * sizes.channels;
  const int64_t taken = sizes.taken * sizes.channels;
  for (int64_t image = 0; image < sizes.images; ++image) {
    const auto x = call.in(op::SpliceTokens::x).subspan(image * given, given);
    const auto y = call.out().subspan(image * taken, taken);
    std::vector<double> joined(prefix.begin(), prefix.end());
    joined.insert(joined.end(), x.begin(), x.end());
    for (int64_t i = 0; i < taken; ++i) {
      const int64_t source = op.first * sizes.channels + i;
      y[i] = (source >= 0 && source < std::ssize(joined) ? joined[source] : 0) +
             element_or(positions, i, 0);
    }
  }
}

void run(const op::SelectTokens& op, const Call& call) {
  const op::SelectionSizes sizes(op, call.operation);
  const auto places = call.in(op::SelectTokens::places);
  std::ranges::fill(call.out(), 0);
  for (int64_t few = 0; few < std::ssize(places); ++few) {
    const int64_t many = few / sizes.selected * sizes.tokens + static_cast<int64_t>(places[few]);
    std::copy_n(&call.in(op::SelectTokens::x)[(op.scatters ? few : many) * sizes.channels],
                sizes.channels, &call.out()[(op.scatters ? many : few) * sizes.channels]);
  }
}

void run(const op::Attention& op, const Call& call) {
  const auto log_sums = call.out(op::Attention::log_sums);
  std::ranges::fill(call.out(), 0);
  for (const AttentionHead& head : heads_of(op, call)) {
    const TokenRows queries = head.read(0);
    const TokenRows keys = head.read(1);
    const TokenRows values = head.read(2);
    for (int64_t token = 0; token < head.sizes.tokens; ++token) {
      std::vector<double> weights;
      for (const std::vector<double>& key : keys)
        weights.push_back(dot(queries[token], key) * head.scale());
      const double largest = std::ranges::max(weights);
      for (double& weight : weights) weight = std::exp(weight - largest);
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);

      const auto y = call.out().subspan(head.start(token), head.sizes.head_width);
      for (size_t other = 0; other < values.size(); ++other)
        add_multiple(y, weights[other] / total, values[other]);
      if (!log_sums.empty()) log_sums[head.place_of_log_sum(token)] = largest + std::log(total);
    }
  }
}

void run(const op::AttentionGrad& op, const Call& call) {
  using Slot = op::AttentionGrad;
  for (const AttentionHead& head : heads_of(op.attention, call)) {
    const int64_t tokens = head.sizes.tokens;
    const int64_t width = head.sizes.head_width;
    const TokenRows queries = head.read(0);
    const TokenRows keys = head.read(1);
    const TokenRows values = head.read(2);
    std::vector gradients(3, TokenRows(tokens, std::vector<double>(width)));
    for (int64_t token = 0; token < tokens; ++token) {
      const auto dy = call.in(Slot::dy).subspan(head.start(token), width);
      const double expected = dot(dy, call.in(Slot::y).subspan(head.start(token), width));
      const double log_sum = call.in(Slot::log_sums)[head.place_of_log_sum(token)];
      for (int64_t other = 0; other < tokens; ++other) {
        const double weight = std::exp(dot(queries[token], keys[other]) * head.scale() - log_sum);
        const double dscore = weight * (dot(dy, values[other]) - expected) * head.scale();
        add_multiple(gradients[0][token], dscore, keys[other]);
        add_multiple(gradients[1][other], dscore, queries[token]);
        add_multiple(gradients[2][other], weight, dy);
      }
    }
    for (int64_t part = 0; part < 3; ++part) {
      const TokenRows rows = head.rotated(gradients[part], part, -1);
      for (int64_t token = 0; token < tokens; ++token)
        std::ranges::copy(rows[token], &call.out()[head.start(token, part)]);
    }
  }
}

}  // namespace passl::reference
