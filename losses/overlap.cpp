#include "losses/overlap.h"

#include "core/ops.h"

namespace passl {
namespace {

enum Axis : uint8_t { across, down };
enum class PairMember : uint8_t { first, second };

/// Returns [batch, shares]: the coordinates that lie these shares of the way through each box.
Tensor between_edges(Tensor boxes, Axis axis, const std::vector<double>& shares) {
  const size_t count = shares.size();
  std::vector<double> weights(4 * count);
  for (size_t i = 0; i < count; ++i) {
    weights[axis * count + i] = 1 - shares[i];
    weights[(axis + 2) * count + i] = shares[i];
  }
  return matmul(boxes, boxes.graph->constant({boxes.dtype(), {4, std::ssize(shares)}}, weights));
}

/// Returns [batch, cells x cells]: one coordinate of the centre of one member of each pair of
/// cells.
Tensor centres(Tensor boxes, Axis axis, const Extents& map, PairMember member) {
  std::vector<double> shares;
  for (int64_t pair = 0; pair < map.pixels() * map.pixels(); ++pair) {
    const int64_t cell = member == PairMember::first ? pair / map.pixels() : pair % map.pixels();
    const int64_t place = axis == across ? cell % map.width : cell / map.width;
    shares.push_back((static_cast<double>(place) + 0.5) /
                     static_cast<double>(axis == across ? map.width : map.height));
  }
  return between_edges(boxes, axis, shares);
}

/// Returns [batch, 1]: the squared diagonal of one cell, in the coordinates of the original image.
Tensor squared_diagonal(Tensor boxes, const Extents& map) {
  const double x = 1 / static_cast<double>(map.width);
  const double y = 1 / static_cast<double>(map.height);
  const Tensor sides =
      matmul(boxes, boxes.graph->constant({boxes.dtype(), {4, 2}}, {-x, 0, 0, -y, x, 0, 0, y}));
  return row_sums(sides * sides);
}

}  // namespace

Tensor overlapping_cells(Tensor boxes, Tensor other_boxes, const Extents& map, double ratio) {
  const Tensor own = squared_diagonal(boxes, map);
  // The margin starts as the squared threshold, with max(a, b) written as a + relu(b - a).
  Tensor margin = (own + relu(squared_diagonal(other_boxes, map) - own)) * (ratio * ratio);
  for (const Axis axis : {across, down}) {
    const Tensor first = centres(boxes, axis, map, PairMember::first);
    const Tensor gap = first - centres(other_boxes, axis, map, PairMember::second);
    margin = margin - gap * gap;
  }
  return above(margin, 0);
}

Tensor mean_pair_cosine(Tensor cells, Tensor other_cells, Tensor pairs) {
  const Tensor count = row_sums(pairs) + 1e-6;  // two crops may not overlap at all
  const Tensor cosines = reshape(similarities_by_image(cells, other_cells), pairs.shape());
  return mean(row_sums(cosines * pairs) / count);
}

}  // namespace passl
