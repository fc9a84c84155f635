// PixPro's loss between the cells of two views that show the same part of an image.
#pragma once

#include "core/graph/extents.h"
#include "core/graph/graph.h"

namespace passl {

/// Returns the positive pairs as [batch, cells x cells]. An entry is 1 if a cell of the first view
/// and a cell of the second have centres that are closer, in the original image, than `ratio` times
/// the longer of the two cells' diagonals. The boxes come from Step::crop_boxes, and both views'
/// feature maps have the extents `map`.
Tensor overlapping_cells(Tensor boxes, Tensor other_boxes, const Extents& map, double ratio);

/// Averages the cosine over each image's positive `pairs`, and then over the batch. Both sets of
/// cells are [batch, cells, dim], and each cell has unit length.
Tensor mean_pair_cosine(Tensor cells, Tensor other_cells, Tensor pairs);

}  // namespace passl
