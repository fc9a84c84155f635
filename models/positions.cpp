#include "models/positions.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace passl {
namespace {

/// Keys's cubic kernel, whose derivative at a distance of 1 is `slope`.
double cubic_kernel(double distance, double slope) {
  const double x = std::abs(distance);
  if (x < 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
  return x < 2 ? slope * (x - 1) * (x - 2) * (x - 2) : 0;
}

/// Weighs the four cells around `centre`. A cell beyond the edge stands for the one at the edge.
void weigh_nearest_cells(double centre, std::span<double> row) {
  const int64_t first = static_cast<int64_t>(std::floor(centre)) - 1;
  for (int64_t cell = first; cell < first + 4; ++cell) {
    row[std::clamp<int64_t>(cell, 0, std::ssize(row) - 1)] +=
        cubic_kernel(static_cast<double>(cell) - centre, -0.75);
  }
}

/// Widens the kernel when the table shrinks. Cells beyond the edge are left out, and the weights of
/// the others are scaled to a sum of 1.
void weigh_with_antialiasing(double centre, double step, std::span<double> row) {
  double total = 0;
  for (size_t cell = 0; cell < row.size(); ++cell) {
    row[cell] = cubic_kernel((static_cast<double>(cell) - centre) / std::max(step, 1.0), -0.5);
    total += row[cell];
  }
  for (double& weight : row) weight /= total;
}

}  // namespace

std::vector<double> resize_weights(int64_t from, int64_t to, PositionResize rule) {
  const double offset = rule == PositionResize::offset ? 0.1 : 0;
  const double step = static_cast<double>(from) / (static_cast<double>(to) + offset);
  std::vector<double> weights(to * from);
  for (int64_t index = 0; index < to; ++index) {
    const double centre = (static_cast<double>(index) + 0.5) * step - 0.5;
    const auto row = std::span(weights).subspan(index * from, from);
    if (rule == PositionResize::antialiased) {
      weigh_with_antialiasing(centre, step, row);
    } else {
      weigh_nearest_cells(centre, row);
    }
  }
  return weights;
}

std::vector<double> sine_cosine_table(PositionTable table, int64_t leading, Grid grid,
                                      int64_t width) {
  const int64_t frequencies = width / 4;
  std::vector<double> values((leading + grid.cells()) * width);
  for (int64_t cell = 0; cell < grid.cells(); ++cell) {
    for (const int64_t half : {0, 1}) {
      const bool tells_column = (half == 0) == (table == PositionTable::mae);
      const auto place =
          static_cast<double>(tells_column ? cell % grid.columns : cell / grid.columns);
      double* const sines = &values[(leading + cell) * width + half * 2 * frequencies];
      for (int64_t k = 0; k < frequencies; ++k) {
        const double angle =
            place / std::pow(1e4, static_cast<double>(k) / static_cast<double>(frequencies));
        sines[k] = std::sin(angle);
        sines[frequencies + k] = std::cos(angle);
      }
    }
  }
  return values;
}

std::vector<double> rotary_angles(Grid grid, int64_t head_width, double base) {
  const int64_t frequencies = head_width / 4;
  std::vector<double> angles;
  angles.reserve(grid.cells() * 2 * frequencies);
  const auto append_axis = [&](int64_t index, int64_t length) {
    const double place = static_cast<double>(2 * index + 1) / static_cast<double>(length) - 1;
    for (int64_t k = 0; k < frequencies; ++k) {
      const double period =
          std::pow(base, static_cast<double>(k) / static_cast<double>(frequencies));
      angles.push_back(2 * std::numbers::pi * place / period);
    }
  };
  for (int64_t cell = 0; cell < grid.cells(); ++cell) {
    append_axis(cell / grid.columns, grid.rows);
    append_axis(cell % grid.columns, grid.columns);
  }
  return angles;
}

}  // namespace passl
