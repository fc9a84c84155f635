#pragma once

#include "recipe/composition.h"

/// Reads a sweep's file, and expands its grid and its random draws into a list of trials.
/// docs/sweeps.md describes the file.
namespace passl {

/// How a sweep's trials are compared.
struct Judging {
  std::string train{};    // the images that the probe is fitted on; empty if there is no probe
  std::string val{};      // the images that it is scored on; if empty, part of `train` is held out
  std::string rank_by{};  // the name of the score that orders the trials
  int64_t rounds = 1;     // above 1 with successive halving
  int64_t factor = 1;     // each round has this many times fewer trials, and runs them longer
};

struct Sweep {
  std::string base;             // the recipe that every trial starts from
  std::vector<Override> fixed;  // the section `set`, which applies to every trial
  /// Each trial's own overrides. All trials have the same keys in the same order, and no two have
  /// the same values.
  std::vector<std::vector<Override>> trials;
  int64_t repeats_dropped = 0;  // the trials that were left out as duplicates
  Judging judging{};
  bool names_its_score = false;  // whether the file sets `rank_by`
};

/// Returns one spelling for all ways to write a number, such as 1e-2 and 0.01. Other text is
/// returned as it is.
std::string canonical(const std::string& value);

Sweep read_sweep(const std::string& path);

}  // namespace passl
