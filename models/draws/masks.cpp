#include "models/draws/masks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/layer_ops.h"
#include "core/operations/standardize.h"
#include "core/support/error.h"
#include "models/backbones/transformer_block.h"
#include "models/positions.h"

namespace passl {
namespace {

/// The tokens of a full-size view.
struct ViewTokens {
  explicit ViewTokens(const Backbone& backbone) {
    const std::optional<TokenLayout> layout = backbone.architecture().token_layout();
    if (!layout) throw std::logic_error("only a transformer's patches can be masked");
    patch = layout->patch_size;
    prefix = layout->prefix;
    grid = {.rows = backbone.input().height / patch, .columns = backbone.input().width / patch};
    if (grid.cells() < 2)
      reject("a view is a single patch, which cannot be masked. Lower backbone.patch_size.");
  }

  int64_t patch;
  int64_t prefix;
  Grid grid;
};

/// Returns the places of the prefix, and then those of the patches in a random order.
std::vector<double> shuffled_places(Random& random, const ViewTokens& view) {
  std::vector<double> places(view.prefix + view.grid.cells());
  std::iota(places.begin(), places.end(), 0);
  for (int64_t i = view.prefix; i < std::ssize(places); ++i)
    std::swap(places[i], places[i + random.below(std::ssize(places) - i)]);
  return places;
}

/// Lists half of a grid's cells, one random rectangle after another. The first `hidden` are hidden.
struct BlockOrder {
  BlockOrder(Random& random, Grid grid) {
    const int64_t most = grid.cells() / 2;
    const double share = random.uniform(0.1, 0.5);
    const int64_t count =
        std::clamp<int64_t>(std::llround(share * static_cast<double>(grid.cells())), 1, most);
    hidden = random.chance(0.5) ? count : 0;
    std::vector<bool> is_listed(grid.cells());
    while (std::ssize(cells) < most) {
      // As in BEiT, a rectangle has from 4 cells up to as many as are still to be hidden.
      const double area =
          random.uniform(4, std::max(4.0, static_cast<double>(count - std::ssize(cells))));
      const double aspect = std::pow(0.3, random.uniform(-1, 1));
      const int64_t height =
          std::clamp<int64_t>(std::llround(std::sqrt(area * aspect)), 1, grid.rows);
      const int64_t width =
          std::clamp<int64_t>(std::llround(std::sqrt(area / aspect)), 1, grid.columns);
      const int64_t top = random.below(grid.rows - height + 1);
      const int64_t left = random.below(grid.columns - width + 1);
      for (int64_t i = 0; i < height * width && std::ssize(cells) < most; ++i) {
        const int64_t cell = (top + i / width) * grid.columns + left + i % width;
        if (!is_listed[cell]) cells.push_back(cell);
        is_listed[cell] = true;
      }
    }
  }

  std::vector<int64_t> cells;
  int64_t hidden;
};

}  // namespace

RandomPatches::RandomPatches(Step& step, double mask_ratio) {
  const ViewTokens view(step.backbone());
  const int64_t patches = view.grid.cells();
  const auto visible = static_cast<int64_t>(static_cast<double>(patches) * (1 - mask_ratio) + 1e-9);
  const int64_t count = view.prefix + std::clamp<int64_t>(visible, 1, patches - 1);
  tokens = view.prefix + patches;
  const auto part = [&](int64_t first, int64_t length) {
    return step.draw("patches", {length}, [=](Random& random, std::span<double> places) {
      std::copy_n(shuffled_places(random, view).begin() + first, length, places.begin());
    });
  };
  kept = part(0, count);
  hidden = part(count, tokens - count);
}

PatchBlocks::PatchBlocks(Step& step, int64_t view) {
  const ViewTokens tokens(step.backbone());
  const Grid grid = tokens.grid;
  const std::string name = "blocks." + std::to_string(view);
  hidden = step.draw(name, {grid.cells(), 1}, [=](Random& random, std::span<double> flags) {
    const BlockOrder order(random, grid);
    for (int64_t i = 0; i < order.hidden; ++i) flags[order.cells[i]] = 1;
  });
  places = step.draw(name, {grid.cells() / 2}, [=](Random& random, std::span<double> numbers) {
    std::ranges::transform(BlockOrder(random, grid).cells, numbers.begin(),
                           [&](int64_t cell) { return static_cast<double>(tokens.prefix + cell); });
  });
  weights = step.draw(name, {grid.cells() / 2, 1}, [=](Random& random, std::span<double> shares) {
    const int64_t count = BlockOrder(random, grid).hidden;
    for (double& share : shares.first(count)) share = 1 / static_cast<double>(count);
  });
}

Tensor patch_pixels(Step& step, size_t view) {
  const ViewTokens tokens(step.backbone());
  const InputFormat& input = step.backbone().input();
  Trace& trace = step.student().trace();
  const int64_t depth = tokens.patch * tokens.patch * input.channels();
  std::vector<double> identity(depth * depth);
  for (int64_t i = 0; i < depth; ++i) identity[i * depth + i] = 1;

  // This runs with the first block, where a pipeline has the pixels.
  const Section outer = trace.graph.section();
  trace.graph.enter({.block = 0});
  const Tensor normalized = standardize(
      step.view(view),
      {.mean = input.normalization.mean, .deviation = input.normalization.deviation}, trace.master);
  const Tensor patches = fused_linear(
      normalized, {.weight = trace.graph.constant(
                       {trace.master, {depth, tokens.patch, tokens.patch, input.channels()}},
                       std::move(identity))});
  trace.graph.enter(outer);
  return join_tokens(patches,
                     tokens.prefix > 0 ? zero_tokens(trace, tokens.prefix, depth) : Tensor{}, {});
}

}  // namespace passl
