#include "models/head.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/ops.h"

namespace passl {
namespace {

constexpr double kWidest = 1 << 20;

Head::Bias read_bias(Options& options, std::string_view key, Head::Bias fallback) {
  return options.pick(key, {"none", "hidden", "last", "all"}, fallback);
}

/// Resolves a default size, which may be a multiple of Head::kFeatures.
Default<int64_t> default_size(int64_t size, const RunFacts& facts) {
  if (size >= 0) return {size};
  return {-size * facts.features, size == Head::kFeatures
                                      ? "as wide as the backbone's features"
                                      : fmt::format("{} times the backbone's features", -size)};
}

}  // namespace

Tensor Head::operator()(const Scope& scope, Tensor x) const {
  int64_t index = 0;
  const auto next = [&] { return (scope / index++).over_whole_batch(); };
  for (int64_t layer = 1; layer < layers && hidden > 0; ++layer) {
    x = linear(
        next(), x,
        {.outputs = hidden, .with_bias = bias == hidden_layers || bias == all, .init = init});
    if (hidden_norm) x = batch_norm(next(), x, {.relu = !gelu});
    if (gelu || !hidden_norm) x = gelu ? passl::gelu(x) : relu(x);
    ++index;  // the activation takes a number too
  }
  x = linear(next(), x,
             {.outputs = dim, .with_bias = bias == last_layer || bias == all, .init = init});
  return ending == bare ? x : batch_norm(next(), x, {.is_affine = ending == norm});
}

Head::Ending read_ending(Options& options, std::string_view key, Head::Ending fallback) {
  return options.pick(key, {"bare", "norm", "norm_without_affine"}, fallback);
}

Head read_head(Options& options, const RunFacts& facts, Head paper) {
  paper.hidden = options.integer("hidden_dim", {0, kWidest}, default_size(paper.hidden, facts));
  paper.dim = options.integer("dim", {1, kWidest}, default_size(paper.dim, facts));
  paper.layers = options.integer("head_layers", {1, 16}, {paper.layers});
  paper.bias = read_bias(options, "head_bias", paper.bias);
  paper.hidden_norm = options.flag("head_norm", {paper.hidden_norm});
  paper.ending = read_ending(options, "head_ending", paper.ending);
  paper.init = options.pick("head_init", {"pytorch", "he", "xavier", "normal_0.01", "normal_0.02"},
                            paper.init);
  return paper;
}

Head read_predictor(Options& options, const Head& projector, double width, Head::Bias bias) {
  const int64_t usual = std::max<int64_t>(
      1, std::llround(
             width * static_cast<double>(projector.hidden > 0 ? projector.hidden : projector.dim)));
  return {.hidden = options.integer("predictor_dim", {0, kWidest},
                                    {usual, fmt::format("{} x hidden_dim", width)}),
          .dim = projector.dim,
          .bias = read_bias(options, "predictor_bias", bias),
          .init = projector.init};
}

}  // namespace passl
