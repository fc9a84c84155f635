#include "jobs/sweep/folder.h"

#include "core/graph/tensor_type.h"
#include "core/settings/options.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/codecs/decode.h"
#include "jobs/output/json.h"

namespace passl {
namespace {

constexpr int64_t kVersion = 1;
constexpr const char* kPlanName = "plan.json";

SweepPlan parse_plan(const Setting& saved) {
  Resolution resolution;
  Options root(saved, resolution);
  SweepPlan plan{.keys = root.words("keys", {}),
                 .judging = {.train = root.text("probe_train"),
                             .val = root.text("probe_val"),
                             .rank_by = root.text("rank_by"),
                             .rounds = root.integer("rounds", kPositive, {1}),
                             .factor = root.integer("factor", kPositive, {1})}};
  for (Options& trial : root.sections("trials", {})) {
    plan.trials.push_back({.values = trial.words("values", {}),
                           .steps = trial.integer("steps", kNonNegative, {0}),
                           .data = trial.text("data")});
    if (plan.trials.back().values.size() != plan.keys.size())
      trial.refuse("values", "each key needs one");
  }
  plan.probe_data = root.text("probe_data");
  plan.is_of_first_release = root.integer("reader_version", kPositive, {1}) == 1;
  return plan;
}

}  // namespace

int64_t SweepPlan::steps_by(size_t trial, int64_t round) const {
  int64_t steps = trials[trial].steps;
  for (int64_t later = round + 1; later < judging.rounds; ++later)
    steps = ceil_div(steps, judging.factor);
  return steps;
}

std::string SweepPlan::describe(size_t trial) const {
  std::vector<std::string> pairs = keys;
  for (size_t i = 0; i < keys.size(); ++i) pairs[i].append("=").append(trials[trial].values[i]);
  return join(pairs, " ");
}

std::string trial_name(size_t trial) { return fmt::format("{:03}", trial + 1); }

SweepFolder::SweepFolder(const std::string& path)
    : path_(std::filesystem::absolute(expand_home(path)).lexically_normal()) {}

std::optional<SweepPlan> SweepFolder::read_plan() const {
  const std::filesystem::path file = path_ / kPlanName;
  if (!is_there(file)) {
    for (const char* name : {"results.csv", "results.json", "report.html", "best.yaml", "submit.sh",
                             "trial.sbatch", "slurm-jobs.txt"}) {
      if (is_there(path_ / name))
        reject("the sweep would overwrite {}. Choose another --output.", (path_ / name).string());
    }
    return std::nullopt;
  }
  const Setting saved = parse_json(read_file(file));
  const Setting* version = saved.child("format_version");
  if (version != nullptr && version->value != std::to_string(kVersion)) {
    reject("{} has format version {}, and this program reads up to {}. Use a newer release.",
           file.string(), version->value, kVersion);
  }
  try {
    if (version == nullptr) reject("it is not a sweep's plan.");
    return parse_plan(saved);
  } catch (const InputError& error) {
    reject("{} is damaged: {} Choose another --output.", file.string(), error.what());
  }
}

void SweepFolder::write_plan(const SweepPlan& plan) const {
  Json trials = Json::array();
  for (const SweepPlan::Trial& trial : plan.trials)
    trials.push_back({{"values", trial.values}, {"steps", trial.steps}, {"data", trial.data}});
  const Json json = {{"format_version", kVersion},
                     {"keys", plan.keys},
                     {"probe_train", plan.judging.train},
                     {"probe_val", plan.judging.val},
                     {"probe_data", plan.probe_data},
                     {"reader_version", plan.is_of_first_release ? 1 : kReaderVersion},
                     {"rank_by", plan.judging.rank_by},
                     {"rounds", plan.judging.rounds},
                     {"factor", plan.judging.factor},
                     {"trials", trials}};
  write_atomically(path_ / kPlanName, json_line(json) + "\n");
}

std::filesystem::path SweepFolder::scores_path(size_t index, int64_t round) const {
  return trial(index) / fmt::format("scores-{}.json", round + 1);
}

std::optional<Metrics> SweepFolder::scores(size_t index, int64_t round) const {
  // NFS caches a file's absence for a minute, but opening the folder refreshes that cache.
  std::error_code ignored;
  const std::filesystem::directory_iterator refreshed(trial(index), ignored);
  const std::filesystem::path file = scores_path(index, round);
  const Metrics scores = is_there(file) ? number_fields(read_file(file)) : Metrics{};
  return scores.contains("steps") ? std::optional(scores) : std::nullopt;
}

void SweepFolder::write_scores(size_t index, int64_t round, const Metrics& scores) const {
  write_atomically(scores_path(index, round), json_line(scores) + "\n");
}

std::filesystem::path SweepFolder::failure_path(size_t index, int64_t round) const {
  return trial(index) / fmt::format("failure-{}.txt", round + 1);
}

std::string SweepFolder::failure(size_t index, int64_t round) const {
  const std::filesystem::path file = failure_path(index, round);
  return is_there(file) ? read_file(file) : "";
}

void SweepFolder::write_failure(size_t index, int64_t round, const std::string& reason) const {
  if (reason.empty()) {
    std::filesystem::remove(failure_path(index, round));
  } else {
    write_atomically(failure_path(index, round), reason);
  }
}

}  // namespace passl
