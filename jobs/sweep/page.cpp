#include "jobs/sweep/page.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "core/support/files.h"
#include "jobs/report/history.h"
#include "jobs/report/html.h"

namespace passl {
namespace {

constexpr size_t kMostCurves = 6;
constexpr const char* kGrey = "#8889";

std::string draw_table(const Table& table, const SweepFolder& folder, bool has_winner) {
  std::string rows;
  for (size_t i = 0; i < table.size(); ++i) {
    rows += i == 1 && has_winner ? "<tr class=\"best\">" : "<tr>";
    for (size_t j = 0; j < table[i].size(); ++j) {
      std::string cell = html::escape(table[i][j]);
      const std::string link = fmt::format("trials/{}/report.html", cell);
      if (i > 0 && j == 0 && is_there(folder.path() / link))
        cell = fmt::format("<a href=\"{}\">{}</a>", link, cell);
      rows += fmt::format("<{0}>{1}</{0}>", i == 0 ? "th" : "td", cell);
    }
    rows += "</tr>\n";
  }
  return fmt::format("<div class=\"wide\"><table>{}</table></div>", rows);
}

/// Returns each trial's x coordinate in the chart of one key, and sets up the chart's x axis. The
/// coordinate is the key's value if all values are numbers, and otherwise the index of a category.
std::vector<double> x_coordinates(const SweepPlan& plan, size_t key, html::Chart& chart) {
  std::vector<double> numbers;
  std::vector<double> indices;
  for (const SweepPlan::Trial& trial : plan.trials) {
    const std::string& text = trial.values[key];
    double value = NAN;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ptr ==
            text.data() + text.size() &&
        std::isfinite(value))
      numbers.push_back(value);
    if (std::ranges::count(chart.categories, text) == 0) chart.categories.push_back(text);
    indices.push_back(
        static_cast<double>(std::ranges::find(chart.categories, text) - chart.categories.begin()));
  }
  if (numbers.size() < indices.size()) return indices;
  chart.categories.clear();
  const auto [least, most] = std::ranges::minmax(numbers);
  chart.is_log_x = least > 0 && most >= 30 * least;
  return numbers;
}

std::string draw_keys(const SweepPlan& plan, const std::vector<Standing>& standings) {
  const std::string& score = plan.judging.rank_by;
  std::vector<html::Chart> charts;
  for (size_t key = 0; key < plan.keys.size(); ++key) {
    html::Chart& chart = charts.emplace_back(html::Chart{score, plan.keys[key]});
    chart.is_percent = html::is_percent_score(score);
    const std::vector<double> xs = x_coordinates(plan, key, chart);
    for (const size_t trial : by_rank(standings)) {
      const Standing& standing = standings[trial];
      if (!standing.scores.contains(score)) continue;
      chart.series.push_back(
          {fmt::format("{} {}", trial_name(trial), plan.describe(trial)),
           standing.status == Standing::done ? std::string(html::color(0)) : kGrey,
           {{xs[trial], standing.scores.at(score)}}});
    }
  }
  return html::draw(charts);
}

std::string draw_curves(const SweepPlan& plan, const SweepFolder& folder,
                        std::vector<size_t> best) {
  best.resize(std::min(best.size(), kMostCurves));
  std::vector<html::Chart> charts{
      {plan.judging.rank_by + " after each round"}, {"effective_rank of a batch"}, {"loss"}};
  charts[0].is_percent = html::is_percent_score(plan.judging.rank_by);
  std::string legend;
  for (size_t i = 0; i < best.size(); ++i) {
    const std::string name = fmt::format("{} {}", trial_name(best[i]), plan.describe(best[i]));
    const std::string color(html::color(i));
    legend +=
        fmt::format(R"(<span><i style="background: {}"></i>{}</span>)", color, html::escape(name));
    std::vector<html::Point> rounds;
    for (int64_t round = 0; round < plan.judging.rounds && plan.judging.rounds > 1; ++round) {
      if (std::optional<Metrics> scores = folder.scores(best[i], round))
        rounds.push_back({(*scores)["steps"], (*scores)[plan.judging.rank_by]});
    }
    const History history(folder.trial(best[i]) / "metrics.jsonl");
    charts[0].series.push_back({name, color, rounds});
    charts[1].series.push_back({name, color, history.curve("effective_rank")});
    charts[2].series.push_back({name, color, history.curve("loss")});
  }
  return best.empty() ? ""
                      : fmt::format("<div class=\"legend\">{}</div>{}", legend, html::draw(charts));
}

}  // namespace

std::string sweep_page(const SweepPlan& plan, const SweepFolder& folder,
                       const std::vector<Standing>& standings, const Table& table,
                       const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, std::string>> figures;
  for (const auto& [status, count] : counts) {
    if (count > 0) figures.emplace_back(status, std::to_string(count));
  }
  const bool is_running = counts.at("pending") > 0;
  const bool halves = plan.judging.rounds > 1;
  std::string body = html::headline(figures);
  body += html::section(
      "Trials",
      fmt::format(
          "Best first, by {}. {}", plan.judging.rank_by,
          halves ? "Those that were stopped early have the scores of their last round." : ""),
      draw_table(table, folder, counts.at("done") > 0));
  body += html::section(
      "Score against each key",
      halves ? "Grey trials did not run to their end. Hover for names." : "Hover for names.",
      draw_keys(plan, standings));
  body += html::section("The best trials",
                        "Losses are not comparable between recipes, and decide nothing here.",
                        draw_curves(plan, folder, by_rank(standings)));
  return html::page((folder.path() / "").parent_path().filename().string(),
                    fmt::format("{} · a sweep of {} trials", is_running ? "unfinished" : "done",
                                plan.trials.size()),
                    body, is_running);
}

}  // namespace passl
