#include "jobs/sweep/standings.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/graph/tensor_type.h"

namespace passl {
namespace {

/// Sorts by the last round in which a trial was scored, latest first, and then by the score `key`.
/// Ties go to the earlier trial.
void sort_best_first(std::vector<size_t>& trials, const std::vector<Standing>& standings,
                     const std::string& key) {
  std::ranges::sort(trials, {}, [&](size_t trial) {
    const Standing& standing = standings[trial];
    const auto score = standing.scores.find(key);
    return std::tuple(
        standing.status == Standing::due ? 1 - standing.round : -standing.round,
        score != standing.scores.end() ? -score->second : std::numeric_limits<double>::infinity(),
        trial);
  });
}

}  // namespace

std::string_view name_of(Standing::Status status) {
  constexpr std::array kNames{"pending", "pending", "stopped", "failed", "done"};
  return kNames.at(status);
}

std::vector<Standing> read_standings(const SweepPlan& plan, const SweepFolder& folder) {
  const Judging& judging = plan.judging;
  std::vector<Standing> standings(plan.trials.size());
  std::vector<size_t> running(standings.size());
  std::iota(running.begin(), running.end(), 0);
  int64_t places = std::ssize(running);
  for (int64_t round = 0; round < judging.rounds; ++round) {
    std::vector<size_t> scored;
    bool is_over = true;
    for (const size_t trial : running) {
      Standing& standing = standings[trial];
      standing.round = round;
      if (const std::optional<Metrics> scores = folder.scores(trial, round)) {
        standing.scores = *scores;
        standing.status = round + 1 == judging.rounds ? Standing::done : Standing::waiting;
        scored.push_back(trial);
        continue;
      }
      standing.error = folder.failure(trial, round);
      standing.status = standing.error.empty() ? Standing::due : Standing::failed;
      is_over &= standing.status == Standing::failed;
    }
    if (!is_over || round + 1 == judging.rounds) break;
    sort_best_first(scored, standings, judging.rank_by);
    places = ceil_div(places, judging.factor);
    for (const size_t trial : scored) standings[trial].status = Standing::stopped;
    running.assign(scored.begin(), scored.begin() + std::min(places, std::ssize(scored)));
  }

  std::vector<size_t> ranked;
  for (size_t trial = 0; trial < standings.size(); ++trial) {
    if (standings[trial].status != Standing::failed && !standings[trial].scores.empty())
      ranked.push_back(trial);
  }
  sort_best_first(ranked, standings, judging.rank_by);
  for (int64_t place = 0; place < std::ssize(ranked); ++place)
    standings[ranked[place]].rank = place + 1;
  return standings;
}

std::vector<size_t> by_rank(const std::vector<Standing>& standings) {
  std::vector<size_t> trials(std::ranges::max(standings, {}, &Standing::rank).rank);
  for (size_t trial = 0; trial < standings.size(); ++trial) {
    if (standings[trial].rank > 0) trials[standings[trial].rank - 1] = trial;
  }
  return trials;
}

}  // namespace passl
