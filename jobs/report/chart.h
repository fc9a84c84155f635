#pragma once

#include <string>
#include <vector>

/// Line charts as inline SVG, for the pages of runs and sweeps.
namespace passl::html {

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;  // shown when the pointer rests on the line
  std::string color;
  std::vector<Point> points;
};

struct Chart {
  std::string title;
  std::string x_name = "step";
  std::vector<Series> series{};
  bool is_log_x = false;
  std::vector<std::string> categories{};  // if there are any, a point's x is an index into them
  /// The vertical axis includes 0, so that noise does not look like a trend. For a score in percent
  /// it spans at least ten points instead.
  bool is_percent = false;
};

/// Whether the metric with this key is an accuracy.
bool is_percent_score(std::string_view key);

/// Returns the HTML of a grid of charts. A chart without any point is left out.
std::string draw(const std::vector<Chart>& charts);

}  // namespace passl::html
