// The numbers that tell a transformer where its patches lie: the weights that resize a learned
// table of positions, the fixed tables of sines and cosines, and the angles of rotary positions.
#pragma once

#include <cstdint>
#include <vector>

namespace passl {

/// The patches of an image. Tokens run through them row by row.
struct Grid {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t cells() const { return rows * columns; }
  bool operator==(const Grid&) const = default;
};

/// The ways in which publishers resize a table of positions. All are bicubic, with corners not
/// aligned, and they give different features from the same weights.
enum class PositionResize : uint8_t {
  antialiased,  // timm, and every DINOv2 with registers
  bicubic,      // transformers
  offset,  // Meta's DINO and DINOv2, which add 0.1 to the new size when they work out the scale
};

/// Returns the matrix [to, from] that resizes one axis of a table, as PyTorch's `interpolate` does.
std::vector<double> resize_weights(int64_t from, int64_t to, PositionResize rule);

/// Where a table of positions comes from. The last two are fixed, and hold sines and cosines.
enum class PositionTable : uint8_t {
  learned,
  mae,      // the first half of the channels tells the column, and the second half the row
  moco_v3,  // the other way round
};

/// Returns a fixed table, [leading + cells, width], whose first `leading` rows are zeros. `width`
/// must be a multiple of 4.
std::vector<double> sine_cosine_table(PositionTable table, int64_t leading, Grid grid,
                                      int64_t width);

/// Returns DINOv3's angles, [cells, head_width / 2]. The first half of a row turns with the patch's
/// vertical place, from -1 to 1, and the second half with its horizontal place. In each half, the
/// periods grow geometrically from 1 towards `base`.
std::vector<double> rotary_angles(Grid grid, int64_t head_width, double base);

}  // namespace passl
