// Resizes images and feature maps within a step, by products with constant matrices. Both functions
// interpolate as PyTorch's `interpolate` does in its bicubic mode with antialiasing.
#pragma once

#include "models/positions.h"
#include "models/step.h"

namespace passl {

/// Turns pixels, [batch, height, width, channels] of bytes or floats, into those of `format`. The
/// result is in the master type, from 0 to 1, unless the pixels fit as they are. If the numbers of
/// channels differ, each new channel is the average of the old ones.
Tensor convert_pixels(Step& step, Tensor pixels, const InputFormat& format);

/// Resizes `map`, [batch, height, width, channels], to a grid that is `split` times as fine as
/// `coarse` in each direction. The result is [batch, cells * split * split, channels]: the cells of
/// `coarse` come row by row, and so do the parts of each cell.
Tensor resample_by_cell(Step& step, Tensor map, Grid coarse, int64_t split);

}  // namespace passl
