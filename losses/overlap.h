#pragma once

#include "core/graph/graph.h"

namespace passl {

/// PixPro's positive pairs, as [batch, cells x cells]: 1 where a cell of the first view's map and
/// one of the second's have centres closer, in the image, than `ratio` times the longer diagonal.
/// The boxes are Step::crop_boxes, and both maps have the extents of `map`.
Tensor overlapping_cells(Tensor boxes, Tensor other_boxes, const Extents& map, double ratio);

/// The mean over the batch of each image's mean cosine over such `pairs`. The cells are
/// [batch, cells, dim], of unit length.
Tensor mean_pair_cosine(Tensor cells, Tensor other_cells, Tensor pairs);

}  // namespace passl
