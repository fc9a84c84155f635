#pragma once

#include "jobs/sweep/folder.h"

/// Derives each trial's status and rank from the files in a sweep's folder. This is where
/// successive halving is decided.
namespace passl {

/// Where a trial stands. It depends only on the scores, not on the order in which they arrived.
struct Standing {
  enum Status : uint8_t {
    due,      // it has yet to finish `round`
    waiting,  // it has finished `round`, and other trials have not
    stopped,  // halving has eliminated it
    failed,
    done,
  };

  Status status = due;
  int64_t round = 0;
  Metrics scores{};  // from its last finished round, including `steps`
  std::string error{};
  int64_t rank = 0;  // counts from 1; it is 0 if the trial has failed or has no scores yet
};

/// Returns the status as the tables show it, where both `due` and `waiting` are "pending".
std::string_view name_of(Standing::Status status);

std::vector<Standing> read_standings(const SweepPlan& plan, const SweepFolder& folder);

/// Returns the trials that have a rank, best first.
std::vector<size_t> by_rank(const std::vector<Standing>& standings);

}  // namespace passl
