#include "models/pretrained/resampling.h"

#include <utility>

#include "core/graph/extents.h"
#include "core/operations/matrices.h"
#include "core/operations/standardize.h"

namespace passl {
namespace {

std::vector<double> bicubic_weights(int64_t from, int64_t to) {
  return resize_weights(from, to, PositionResize::antialiased);
}

/// Multiplies each image's matrix in x, [batch, rows, columns], from the left by `weights`, which
/// is [new rows, rows].
Tensor mix_rows(Step& step, Tensor x, std::vector<double> weights) {
  const Shape shape = x.shape();
  const int64_t count = std::ssize(weights);
  // Starting from a value for each image lets a rank or a micro-batch make only its own copies.
  const Tensor copies = broadcast(step.image_numbers() * 0.0, {shape[0], count}) +
                        x.graph->constant({x.dtype(), {count}}, std::move(weights));
  return matmul(reshape(copies, {shape[0], count / shape[1], shape[1]}), x, {.batched = true});
}

/// Returns the matrix [from * channels, to * channels] that resizes a row of pixels.
std::vector<double> row_resizer(int64_t from, int64_t to, int64_t channels) {
  const std::vector<double> weights = bicubic_weights(from, to);
  std::vector<double> matrix(from * channels * to * channels);
  for (int64_t source = 0; source < from * channels; ++source) {
    for (int64_t target = 0; target < to; ++target) {
      matrix[(source * to + target) * channels + source % channels] =
          weights[target * from + source / channels];
    }
  }
  return matrix;
}

}  // namespace

Tensor convert_pixels(Step& step, Tensor pixels, const InputFormat& format) {
  const Extents in(pixels.type());
  const int64_t channels = format.channels();
  const bool has_size = in.height == format.height && in.width == format.width;
  if (has_size && in.channels == channels) return pixels;

  const DType master = step.student().trace().master;
  Graph& graph = *pixels.graph;
  Tensor x = standardize(
      pixels, {.mean = std::vector(in.channels, 0.0), .deviation = std::vector(in.channels, 1.0)},
      master);
  if (in.channels != channels) {
    const std::vector shares(in.channels * channels, 1 / static_cast<double>(in.channels));
    x = matmul(x, graph.constant({master, {in.channels, channels}}, shares));
  }
  if (has_size) return x;
  x = matmul(reshape(x, {in.count, in.height, in.width * channels}),
             graph.constant({master, {in.width * channels, format.width * channels}},
                            row_resizer(in.width, format.width, channels)));
  x = mix_rows(step, x, bicubic_weights(in.height, format.height));
  return reshape(x, {in.count, format.height, format.width, channels});
}

Tensor resample_by_cell(Step& step, Tensor map, Grid coarse, int64_t split) {
  const Extents in(map.type());
  const std::vector<double> vertical = bicubic_weights(in.height, coarse.rows * split);
  const std::vector<double> horizontal = bicubic_weights(in.width, coarse.columns * split);
  std::vector<double> weights;
  for (int64_t cell = 0; cell < coarse.cells(); ++cell) {
    for (int64_t part = 0; part < split * split; ++part) {
      const int64_t row = cell / coarse.columns * split + part / split;
      const int64_t column = cell % coarse.columns * split + part % split;
      for (int64_t source = 0; source < in.pixels(); ++source) {
        weights.push_back(vertical[row * in.height + source / in.width] *
                          horizontal[column * in.width + source % in.width]);
      }
    }
  }
  return mix_rows(step, cells(map), std::move(weights));
}

}  // namespace passl
