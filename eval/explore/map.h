#pragma once

#include <array>

#include "eval/explore/directions.h"

/// Lays directions out on a plane, so that near ones are near.
namespace passl {

using MapPoint = std::array<float, 2>;

/// Returns a point for each row, with both coordinates from 0 to 1. Neighbours attract each other
/// and random pairs repel, as in LargeVis and UMAP. Long distances and the axes mean little.
std::vector<MapPoint> map_of(Backend& backend, const Matrix& directions);

}  // namespace passl
