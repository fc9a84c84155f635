#include "jobs/report/history.h"

#include <cmath>
#include <fstream>

#include "jobs/output/json.h"

namespace passl {
namespace {

constexpr size_t kMostBins = 400;

}  // namespace

History::History(const std::filesystem::path& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    add(number_fields(line));
    if (line.find(R"("warnings")") == std::string::npos) continue;
    Setting fields = parse_json(line);
    for (const Setting& warning : fields.ensure("warnings").children)
      warnings_.push_back(warning.value);
  }
}

void History::add(const Metrics& line) {
  const auto step = line.find("step");
  if (step == line.end()) return;
  for (const auto& [key, value] : line) {
    if (!std::isfinite(value)) continue;
    latest_[key] = value;
    if (step->second == 0 && key != "step" && key != "epoch") start_scores_[key] = value;
    auto& [bins, lines_in_bin] = tracks_[key];
    if (bins.size() == kMostBins && bins.back().lines == lines_in_bin) {
      // All bins are full, so each pair of them becomes one.
      for (size_t i = 0; i < kMostBins / 2; ++i) {
        const Bin a = bins[2 * i];
        const Bin b = bins[2 * i + 1];
        bins[i] = {a.steps + b.steps, a.values + b.values, a.lines + b.lines};
      }
      bins.resize(kMostBins / 2);
      lines_in_bin *= 2;
    }
    if (bins.empty() || bins.back().lines == lines_in_bin) bins.emplace_back();
    bins.back() = {bins.back().steps + step->second, bins.back().values + value,
                   bins.back().lines + 1};
  }
}

std::vector<html::Point> History::curve(const std::string& key) const {
  std::vector<html::Point> points;
  if (!tracks_.contains(key)) return points;
  for (const Bin& bin : tracks_.at(key).bins) {
    const auto lines = static_cast<double>(bin.lines);
    points.push_back({bin.steps / lines, bin.values / lines});
  }
  return points;
}

double History::total(const std::string& key) const {
  double total = 0;
  if (!tracks_.contains(key)) return total;
  for (const Bin& bin : tracks_.at(key).bins) total += bin.values;
  return total;
}

}  // namespace passl
