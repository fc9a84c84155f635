#include "jobs/sweep/results.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/support/files.h"
#include "jobs/output/console.h"
#include "jobs/output/table.h"
#include "jobs/sweep/page.h"

namespace passl {
namespace {

constexpr std::string_view kBestMark = "# The best by ";

std::vector<std::string> score_keys(const Judging& judging) {
  std::vector<std::string> keys{"view_retrieval", "effective_rank", "loss"};
  if (!judging.train.empty())
    keys.insert(keys.begin(), {"linear_top1", "linear_top5", "linear_balanced", "knn_top1"});
  if (judging.rank_by == "top1") keys.insert(keys.begin(), "top1");
  return keys;
}

int64_t steps_of(const Standing& standing) {
  return standing.scores.empty() ? 0 : static_cast<int64_t>(standing.scores.at("steps"));
}

/// No column depends on timing, so a sweep gives the same table however its trials were scheduled.
Table tabulate(const SweepPlan& plan, const std::vector<Standing>& standings,
               const std::vector<size_t>& order, std::string (*format)(double)) {
  std::vector<std::string> scores = score_keys(plan.judging);
  // With five classes or fewer, top-5 accuracy is always 100. The table for people then leaves it
  // out.
  const auto has_top5 = [](const Standing& each) {
    return each.scores.contains("linear_top5") && each.scores.at("linear_top5") < 100;
  };
  if (format == two_decimals && std::ranges::none_of(standings, has_top5))
    std::erase(scores, "linear_top5");
  Table table{{"trial", "rank", "status"}};
  table[0].insert(table[0].end(), plan.keys.begin(), plan.keys.end());
  table[0].insert(table[0].end(), scores.begin(), scores.end());
  table[0].insert(table[0].end(), {"steps", "error"});
  for (const size_t trial : order) {
    const Standing& standing = standings[trial];
    std::vector<std::string> row{trial_name(trial),
                                 standing.rank > 0 ? std::to_string(standing.rank) : "",
                                 std::string(name_of(standing.status))};
    row.insert(row.end(), plan.trials[trial].values.begin(), plan.trials[trial].values.end());
    for (const std::string& key : scores)
      row.push_back(standing.scores.contains(key) ? format(standing.scores.at(key)) : "");
    row.insert(row.end(), {std::to_string(steps_of(standing)), standing.error});
    table.push_back(std::move(row));
  }
  return table;
}

Json trial_json(const SweepPlan& plan, size_t trial, const Standing& standing) {
  Json json = {{"trial", trial_name(trial)},
               {"status", name_of(standing.status)},
               {"rank", standing.rank > 0 ? Json(standing.rank) : Json()},
               {"values", values_as_json(plan, trial)},
               {"steps", steps_of(standing)}};
  for (const std::string& key : score_keys(plan.judging)) {
    if (standing.scores.contains(key)) json[key] = standing.scores.at(key);
  }
  if (!standing.error.empty()) json["error"] = standing.error;
  json["folder"] = "trials/" + trial_name(trial);
  return json;
}

/// Points the link `best` at a trial's folder. It is only a convenience, so a file system without
/// symbolic links is no error.
void link_to_best(const SweepFolder& folder, size_t trial) {
  const std::filesystem::path link = folder.path() / "best";
  std::error_code error;
  if (std::filesystem::is_symlink(link, error)) std::filesystem::remove(link, error);
  std::filesystem::create_directory_symlink(folder.trial(trial).lexically_relative(folder.path()),
                                            link, error);
  if (error && is_there(link) && !is_same_file(link, folder.trial(trial)))
    console::warn(fmt::format("{} is no link, so it may not be the best. That is {}", link.string(),
                              folder.trial(trial).string()));
}

/// A winner loses its title when a failed trial of an earlier round is tried again.
void withdraw_best(const SweepFolder& folder) {
  std::error_code ignored;
  if (read_start(folder.path() / "best.yaml", kBestMark.size()) != kBestMark) return;
  std::filesystem::remove(folder.path() / "best.yaml", ignored);
  if (std::filesystem::is_symlink(folder.path() / "best", ignored))
    std::filesystem::remove(folder.path() / "best", ignored);
}

}  // namespace

Json values_as_json(const SweepPlan& plan, size_t trial) {
  Json values = Json::object();
  for (size_t i = 0; i < plan.keys.size(); ++i) {
    const std::string& text = plan.trials[trial].values[i];
    values[plan.keys[i]] = Json::accept(text) ? Json::parse(text) : Json(text);
  }
  return values;
}

SweepResults publish_results(const SweepPlan& plan, const SweepFolder& folder) {
  const FileLock lock(folder.results_lock(), FileLock::wait);
  const std::vector<Standing> standings = read_standings(plan, folder);
  std::vector<size_t> best_first = by_rank(standings);
  std::vector<size_t> in_order;
  Json trials = Json::array();
  std::map<std::string, int64_t> counts{{"done", 0}, {"stopped", 0}, {"failed", 0}, {"pending", 0}};
  int64_t steps = 0;
  for (size_t trial = 0; trial < standings.size(); ++trial) {
    in_order.push_back(trial);
    if (standings[trial].rank == 0) best_first.push_back(trial);
    trials.push_back(trial_json(plan, trial, standings[trial]));
    ++counts[std::string(name_of(standings[trial].status))];
    steps += steps_of(standings[trial]);
  }

  const size_t best = best_first.front();
  const Table readable = tabulate(plan, standings, best_first, two_decimals);
  Table brief = readable;
  for (auto& row : brief) row.pop_back();  // the column of errors
  SweepResults results{.text = to_text(brief),
                       .has_winner = standings[best].status == Standing::done};
  results.json = {{"format_version", 1}, {"rank_by", plan.judging.rank_by}, {"steps", steps}};
  for (const auto& [status, count] : counts) results.json[status] = count;
  results.json["best"] = results.has_winner ? trials[best] : Json();
  results.json["trials"] = trials;

  write_atomically(folder.path() / "results.csv",
                   to_csv(tabulate(plan, standings, in_order, all_digits)));
  write_atomically(folder.path() / "results.json", json_line(results.json) + "\n");
  write_atomically(
      folder.path() / "report.html",
      sweep_page(plan, folder, standings, counts["failed"] > 0 ? readable : brief, counts));
  if (results.has_winner) {
    const std::string caveat =
        counts["pending"] > 0 ? fmt::format(" so far, with {} pending", counts["pending"]) : "";
    write_atomically(folder.path() / "best.yaml",
                     fmt::format("{}{}{}: trial {}.\n{}", kBestMark, plan.judging.rank_by, caveat,
                                 trial_name(best), read_file(folder.recipe(best))));
    link_to_best(folder, best);
  } else {
    withdraw_best(folder);
  }
  return results;
}

}  // namespace passl
