#include "jobs/sweep/earlier.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/training/setup/run_folder.h"
#include "recipe/migration.h"
#include "recipe/resuming.h"
#include "recipe/yaml.h"
#include "weights/hub/hub.h"

namespace passl {
namespace {

constexpr const char* kRemedy = "Put it back, or choose another --output.";

bool are_same(const std::vector<Override>& values, const std::vector<std::string>& texts) {
  return std::ranges::equal(values, texts, [](const Override& value, const std::string& text) {
    return canonical(to_string(value.value)) == canonical(text);
  });
}

}  // namespace

std::vector<std::vector<Override>> EarlierSweep::arrange(const Sweep& sweep) const {
  std::vector<std::vector<Override>> trials = sweep.trials;
  if (plan_.trials.empty()) return trials;
  const std::string where = folder_.path();
  for (std::vector<Override>& values : trials) {
    std::ranges::sort(values, {}, [&](const Override& value) {
      return std::ranges::find(plan_.keys, value.path);
    });
    if (!std::ranges::equal(values, plan_.keys, {}, &Override::path))
      reject("{} holds a sweep over other keys: {}. Choose another --output.", where,
             join(plan_.keys));
  }
  for (int64_t i = 0; i < std::ssize(plan_.trials); ++i) {
    const auto found = std::find_if(trials.begin() + i, trials.end(), [&](const auto& values) {
      return are_same(values, plan_.trials[i].values);
    });
    if (found == trials.end())
      reject("{} holds a trial that this sweep lacks: {}. {}", where, plan_.describe(i), kRemedy);
    std::rotate(trials.begin() + i, found, found + 1);
  }
  return trials;
}

void EarlierSweep::check_trial(size_t trial, const SweepPlan::Trial& entry, const Recipe& recipe,
                               const std::function<Recipe(const Setting&)>& read) const {
  const bool has_begun = RunFolder(folder_.trial(trial)).has_state() || folder_.scores(trial, 0);
  if (trial >= plan_.trials.size() || !has_begun) return;
  if (entry.data != plan_.trials[trial].data)
    reject("it was trained on other images than {} holds now. {}",
           describe_paths(recipe.data.train), kRemedy);
  const Setting written = load_recipe(folder_.recipe(trial));
  const Setting saved =
      complete(is_of_first_release() ? as_in_first_release(written) : written, {});
  std::vector<std::string> changes =
      differences(recipe, parse_yaml(to_yaml(read(saved).resolved), ""));
  if (changes.empty() && entry.steps != plan_.trials[trial].steps)
    changes.push_back(
        fmt::format("it has {} steps, but had {}", entry.steps, plan_.trials[trial].steps));
  for (const auto& [key, path] :
       {std::pair{"pretrained", recipe.start.pretrained}, {"load", recipe.start.load}}) {
    const std::string was = saved.child(key) != nullptr ? saved.child(key)->value : "";
    // If the old file is gone, we assume that it was moved to the new path.
    if (was.empty() != path.empty() || (is_there(was) && !is_same_file(was, path)) ||
        (hub::is_reference(was) && was != path))
      changes.push_back(fmt::format("{} was '{}'", key, was));
  }
  if (!changes.empty())
    reject("its recipe differs from the one in the sweep's folder: {}. {}", join(changes, "; "),
           kRemedy);
}

void EarlierSweep::check_judging(const SweepPlan& now) const {
  if (plan_.trials.empty()) return;
  const Judging& was = plan_.judging;
  const std::string where = folder_.path();
  if (was.rounds != now.judging.rounds || was.factor != now.judging.factor ||
      (was.rounds > 1 && now.trials.size() > plan_.trials.size())) {
    reject(
        "{} holds a sweep of {} trials in {} round(s), at a factor of {}, and halving cannot "
        "change. {}",
        where, plan_.trials.size(), was.rounds, was.factor, kRemedy);
  }
  for (size_t trial = 0; trial < plan_.trials.size(); ++trial) {
    if (!folder_.scores(trial, 0)) continue;
    if (plan_.probe_data != now.probe_data) {
      reject("the scores in {} are from another probe: {}. {}", where,
             was.train.empty() ? "none" : "the images that were in " + describe_paths(was.train),
             kRemedy);
    }
    // Without halving, every trial has all its scores, so the ranking is free to change.
    if (was.rounds > 1 && was.rank_by != now.judging.rank_by)
      reject("the halving in {} went by {}. {}", where, was.rank_by, kRemedy);
  }
}

}  // namespace passl
