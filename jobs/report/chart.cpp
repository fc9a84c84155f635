#include "jobs/report/chart.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "jobs/report/html.h"

namespace passl::html {
namespace {

// The edges of the plotting area, within the SVG's view box of 360 by 204.
constexpr double kLeft = 50;
constexpr double kRight = 345;
constexpr double kTop = 10;
constexpr double kBottom = 170;
constexpr size_t kMostDots = 24;      // a series with more points is drawn as a plain line
constexpr size_t kLongestLabel = 40;  // characters, which all categories share

constexpr double kLeastPercentSpan = 10;

struct Tick {
  double value;
  std::string label;
};

/// Maps the values from `low` to `high` onto the coordinates from `from` to `to`. On a logarithmic
/// axis, `low` and `high` are logarithms.
struct Axis {
  double from;
  double to;
  bool is_log = false;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  double scaled(double value) const { return is_log ? std::log10(value) : value; }
  void include(double value) {
    low = std::min(low, scaled(value));
    high = std::max(high, scaled(value));
  }
  void add_margins() {
    const bool is_flat = high - low <= 1e-5 * std::abs(high);
    const double margin = is_flat ? (high == 0 ? 1 : 0.1 * std::abs(high)) : 0.04 * (high - low);
    low -= margin;
    high += margin;
  }
  double place(double value) const {
    return from + (to - from) * (scaled(value) - low) / (high - low);
  }

  /// Returns up to six round numbers that are at least `least` apart.
  std::vector<Tick> ticks(double least = 0) const {
    const double rough = std::max(least, (high - low) / 5);
    double gap = std::pow(10, std::floor(std::log10(rough)));
    // The gap grows through 1, 2, 5 and 10 times a power of ten.
    for (const double factor : {2.0, 2.5, 2.0}) gap *= gap < rough ? factor : 1;
    std::vector<Tick> ticks;
    for (auto i = static_cast<int64_t>(std::ceil(low / gap)); static_cast<double>(i) * gap <= high;
         ++i) {
      const double value =
          is_log ? std::pow(10, static_cast<double>(i) * gap) : static_cast<double>(i) * gap;
      ticks.push_back({value, fmt::format("{:.6g}", value)});
    }
    return ticks;
  }
};

std::vector<Tick> ticks_below(const Chart& chart, const Axis& x) {
  if (chart.categories.empty()) return x.ticks(x.is_log || chart.x_name == "step" ? 1 : 0);
  const size_t width = std::max<size_t>(2, kLongestLabel / chart.categories.size());
  std::vector<Tick> ticks;
  ticks.reserve(chart.categories.size());
  for (const std::string& name : chart.categories)
    ticks.push_back({static_cast<double>(ticks.size()),
                     name.size() > width + 1 ? name.substr(0, width) + "…" : name});
  return ticks;
}

std::string draw(const Series& series, const Axis& x, const Axis& y) {
  std::string line;
  std::string dots;
  for (const Point& point : series.points) {
    line += fmt::format("{:.1f},{:.1f} ", x.place(point.x), y.place(point.y));
    if (series.points.size() > kMostDots) continue;
    dots +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {:.5g}</title></circle>)",
                    x.place(point.x), y.place(point.y), series.points.size() == 1 ? 4 : 2,
                    escape(series.name), point.y);
  }
  return fmt::format(
      R"(<g fill="{0}"><polyline stroke="{0}" points="{1}"><title>{2}</title></polyline>{3}</g>)",
      series.color, line, escape(series.name), dots);
}

std::string draw(const Chart& chart) {
  Axis x{kLeft, kRight, chart.is_log_x};
  Axis y{kBottom, kTop};
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      x.include(point.x);
      y.include(point.y);
    }
  }
  if (y.low > y.high) return "";
  if (chart.is_percent) {
    const double middle =
        std::clamp((y.low + y.high) / 2, kLeastPercentSpan / 2, 100 - kLeastPercentSpan / 2);
    y.include(middle - kLeastPercentSpan / 2);
    y.include(middle + kLeastPercentSpan / 2);
  } else {
    y.include(0);
  }
  if (!chart.categories.empty()) {
    x.include(-0.4);
    x.include(static_cast<double>(chart.categories.size()) - 0.6);
  }
  x.add_margins();
  y.add_margins();

  std::string marks;
  for (const Tick& tick : y.ticks()) {
    marks += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                         R"(<text x="{0}" y="{2:.1f}" dx="-4" dy="4" text-anchor="end">{3}</text>)",
                         kLeft, kRight, y.place(tick.value), tick.label);
  }
  for (const Tick& tick : ticks_below(chart, x)) {
    marks += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                         R"(<text x="{0:.1f}" y="{2}" dy="14" text-anchor="middle">{3}</text>)",
                         x.place(tick.value), kTop, kBottom, escape(tick.label));
  }
  for (const Series& series : chart.series) marks += draw(series, x, y);
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 360 204" role="img" aria-label="{0}">{1})"
      R"(<text x="{2}" y="200" text-anchor="middle">{3}</text></svg></figure>)"
      "\n",
      escape(chart.title), marks, (kLeft + kRight) / 2, escape(chart.x_name));
}

}  // namespace

bool is_percent_score(std::string_view key) {
  return key.ends_with("top1") || key.ends_with("top5") || key.ends_with("balanced");
}

std::string draw(const std::vector<Chart>& charts) {
  std::string figures;
  for (const Chart& chart : charts) figures += draw(chart);
  return figures.empty() ? "" : fmt::format("<div class=\"charts\">{}</div>\n", figures);
}

}  // namespace passl::html
