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

Setting list_of(const std::vector<std::string>& words) {
  Setting list{Setting::list};
  for (const std::string& word : words) list.children.push_back({Setting::text, word});
  return list;
}

SweepPlan parse_plan(const Setting& saved) {
  Resolution resolution;
  Options root(saved, resolution);
  SweepPlan plan{root.words("keys", {}),
                 {root.text("probe_train"), root.text("probe_val"), root.text("rank_by"),
                  root.integer("rounds", kPositive, {1}), root.integer("factor", kPositive, {1})}};
  for (Options& trial : root.sections("trials", {})) {
    plan.trials.push_back(
        {trial.words("values", {}), trial.integer("steps", kNonNegative, {0}), trial.text("data")});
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
    for (const char* name :
         {"results.csv", "results.json", "report.html", "best.yaml", "submit.sh", "trial.sbatch"}) {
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
  std::vector<JsonObject> trials;
  for (const SweepPlan::Trial& trial : plan.trials)
    trials.emplace_back()
        .setting("values", list_of(trial.values))
        .integer("steps", trial.steps)
        .text("data", trial.data);
  JsonObject json;
  json.integer("format_version", kVersion)
      .setting("keys", list_of(plan.keys))
      .text("probe_train", plan.judging.train)
      .text("probe_val", plan.judging.val)
      .text("probe_data", plan.probe_data)
      .integer("reader_version", plan.is_of_first_release ? 1 : kReaderVersion)
      .text("rank_by", plan.judging.rank_by)
      .integer("rounds", plan.judging.rounds)
      .integer("factor", plan.judging.factor)
      .objects("trials", trials);
  write_atomically(path_ / kPlanName, json.str() + "\n");
}

std::filesystem::path SweepFolder::scores_path(size_t index, int64_t round) const {
  return trial(index) / fmt::format("scores-{}.json", round + 1);
}

std::optional<Metrics> SweepFolder::scores(size_t index, int64_t round) const {
  // NFS remembers for a minute that a file was missing, unless its folder is opened.
  std::error_code ignored;
  const std::filesystem::directory_iterator refreshed(trial(index), ignored);
  const std::filesystem::path file = scores_path(index, round);
  const Metrics scores = is_there(file) ? number_fields(read_file(file)) : Metrics{};
  return scores.contains("steps") ? std::optional(scores) : std::nullopt;
}

void SweepFolder::write_scores(size_t index, int64_t round, const Metrics& scores) const {
  JsonObject json;
  for (const auto& [key, value] : scores) json.number(key, value);
  write_atomically(scores_path(index, round), json.str() + "\n");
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
