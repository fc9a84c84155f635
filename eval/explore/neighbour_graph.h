#pragma once

#include "eval/explore/directions.h"

/// Finds each row's nearest other rows, in close to linear time.
namespace passl {

struct NeighbourGraph {
  struct Edge {
    int32_t row = 0;
    float distance = 0;  // one minus the cosine
  };

  int64_t rows = 0;
  int64_t degree = 0;
  std::vector<Edge> edges{};  // [rows, degree]

  /// Returns a row's neighbours, the nearest first.
  std::span<const Edge> of(int64_t row) const {
    return std::span(edges).subspan(row * degree, degree);
  }
};

struct NeighbourSearchSettings {
  int64_t degree = 16;  // it is lowered if there are too few rows
  int threads = 1;      // which do not change the result
  /// Up to this many rows, all pairs are compared. Beyond, the search is approximate, in hnswlib's
  /// index (Malkov and Yashunin, 2018). A build without hnswlib always compares all pairs.
  int64_t most_exact_rows = 20'000;
};

/// `directions` must have rows of length 1 or 0.
NeighbourGraph find_neighbour_graph(Backend& backend, const Matrix& directions,
                                    NeighbourSearchSettings settings);

}  // namespace passl
