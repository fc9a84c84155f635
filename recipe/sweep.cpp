#include "recipe/sweep.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/settings/options.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/random.h"
#include "core/support/text.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

namespace fs = std::filesystem;
using Values = std::vector<Override>;  // the overrides that make one trial

constexpr size_t kMostTrials = 2000;

const Setting* given(const Setting& map, std::string_view key) {
  const Setting* item = map.child(key);
  return item != nullptr && item->kind != Setting::null ? item : nullptr;
}

bool is_range(const Setting& setting) {
  return setting.child("uniform") != nullptr || setting.child("log_uniform") != nullptr;
}

/// Adds each key that `map` varies to `axes`, with its list or range of values. Keys may be written
/// dotted or nested.
void list_axes(const Setting& map, const std::string& prefix, Values& axes) {
  for (const Setting& item : map.children) {
    const Setting* only = item.children.size() == 1 ? &item.children.front() : nullptr;
    // Other sweep tools write a list as {choice: [...]} or {values: [...]}.
    if (only != nullptr && (only->key == "choice" || only->key == "values")) {
      axes.push_back({prefix + item.key, *only});
    } else if (item.kind == Setting::map && !is_range(item)) {
      list_axes(item, prefix + item.key + ".", axes);
    } else {
      axes.push_back({prefix + item.key, item});
    }
  }
}

void check_list(const Override& axis, const char* alternative) {
  if (axis.value.kind == Setting::list && !axis.value.children.empty()) return;
  reject("{}: {} is '{}', but it must be a list of values to try{}. One value belongs under `set`.",
         axis.value.origin, axis.path, to_string(axis.value), alternative);
}

void check_count(size_t trials, const std::string& origin) {
  if (trials > kMostTrials)
    reject("{}: that makes over {} trials. Take fewer values, or draw some with `random`.", origin,
           kMostTrials);
}

/// Returns the Cartesian product of two lists of trials.
std::vector<Values> crossed(const std::vector<Values>& first, const std::vector<Values>& second,
                            const std::string& origin) {
  check_count(first.size() * second.size(), origin);
  std::vector<Values> all;
  for (const Values& a : first) {
    for (const Values& b : second) {
      Values& both = all.emplace_back(a);
      both.insert(both.end(), b.begin(), b.end());
    }
  }
  return all;
}

std::vector<Values> read_grid(const Setting& grid) {
  Values axes;
  list_axes(grid, "", axes);
  std::vector<Values> trials(1);
  for (const Override& axis : axes) {
    check_list(axis, "");
    std::vector<Values> choices;
    for (const Setting& value : axis.value.children)
      choices.push_back({override_of(axis.path, value)});
    trials = crossed(trials, choices, axis.value.origin);
  }
  return trials;
}

Setting draw(const Override& axis, Random random) {
  if (!is_range(axis.value)) {
    if (const std::string leaf = axis.path.substr(axis.path.rfind('.') + 1);
        edit_distance(leaf, "log_uniform") <= 2)
      reject("{}: the ranges are written uniform and log_uniform, not {}.", axis.value.origin,
             leaf);
    check_list(axis, ", {uniform: [low, high]} or {log_uniform: [low, high]}");
    return *std::next(axis.value.children.begin(), random.below(std::ssize(axis.value.children)));
  }
  Resolution resolution;
  Options options(axis.value, resolution);
  const bool is_log = axis.value.child("log_uniform") != nullptr;
  const char* key = is_log ? "log_uniform" : "uniform";
  if (!options.is_list(key)) options.refuse(key, "it must be [low, high]");
  const std::vector<double> ends = options.numbers(key, 2, is_log ? kPositive : Range{}, {});
  if (ends[0] > ends[1]) options.refuse(key, "the smaller number must come first");
  const bool is_whole = options.flag("integer", {false});
  reject_unknown_keys(axis.value, resolution.settings);

  const double high = ends[1] + (is_whole ? 1 : 0);
  const double value = is_log ? std::exp(random.uniform(std::log(ends[0]), std::log(high)))
                              : random.uniform(ends[0], high);
  // The value keeps just enough digits to tell a thousand places in the range apart.
  const double step = 1e-3 * std::min(std::abs(value), high - ends[0]);
  const int digits =
      step > 0 ? 1 + static_cast<int>(std::log10(std::abs(value) / step) + 1e-9) : 15;
  return {
      Setting::text,
      is_whole ? fmt::format("{:.0f}", std::floor(value)) : fmt::format("{:.{}g}", value, digits),
      "", axis.value.origin};
}

/// Each draw depends only on the seed, its key and its trial's number, so raising `count` keeps the
/// trials that a sweep already has.
std::vector<Values> read_random(Setting section) {
  // A single `seed` seeds the draws, whereas a list or a range of seeds varies the recipe's own
  // key.
  const auto is_own = [](const Setting& item) {
    return item.key == "count" || (item.key == "seed" && item.children.empty());
  };
  Setting own = section;
  own.children.remove_if([&](const Setting& item) { return !is_own(item); });
  section.children.remove_if(is_own);
  Resolution resolution;
  Options options(own, resolution);
  if (!options.is_set("count"))
    options.refuse("count", "`random` needs the number of trials to draw");
  std::vector<Values> trials(options.integer("count", {1, kMostTrials}, {1}));
  const Random root(options.integer("seed", kNonNegative, {0}));

  Values axes;
  list_axes(section, "", axes);
  for (int64_t i = 0; i < std::ssize(trials); ++i) {
    for (const Override& axis : axes)
      trials[i].push_back(override_of(axis.path, draw(axis, root.at(axis.path).at(i))));
  }
  return trials;
}

void check_keys(const Sweep& sweep, const std::string& path) {
  if (sweep.trials.front().empty())
    reject(
        "{} varies nothing. Add a grid, as in 'grid: {{optimizer.lr: [0.01, 0.1]}}', or `random`.",
        path);
  std::set<std::string> seen;
  for (const Override& value : sweep.trials.front()) {
    if (!seen.insert(value.path).second)
      reject("{}: {} is varied twice. Keep one of them.", value.value.origin, value.path);
    if (value.path == "output_dir")
      reject("{}: the trials' folders lie within --output. Remove output_dir.", value.value.origin);
  }
}

int64_t drop_repeats(std::vector<Values>& trials) {
  std::set<std::string> seen;
  return static_cast<int64_t>(std::erase_if(trials, [&](const Values& values) {
    std::string text;
    for (const Override& value : values) text += canonical(to_string(value.value)) + "\n";
    return !seen.insert(text).second;
  }));
}

void read_halving(Options& root, int64_t trials, Judging& judging) {
  if (!root.is_map("halving") && !root.flag("halving", {false})) return;
  judging.factor = 3;
  std::optional<Options> options;
  if (root.is_map("halving")) options = root.section("halving");
  if (options) judging.factor = options->integer("factor", {2, 100}, {judging.factor});
  // Rounds are added until few trials are left, but a third or later one only while no trial would
  // be judged on less than a tenth of its steps.
  judging.rounds = 2;
  for (int64_t span = judging.factor * judging.factor; span < trials && span <= 10;
       span *= judging.factor)
    ++judging.rounds;
  if (options)
    judging.rounds = options->integer("rounds", {2, 8}, {judging.rounds, "it fits the trials"});
}

Judging read_judging(Options& root, int64_t trials) {
  Judging judging;
  const bool has_probe = root.is_set("probe");
  if (has_probe && !root.is_map("probe"))
    root.refuse("probe", "it is written {train: PATH, val: PATH}");
  Options probe = root.section("probe");
  const auto absolute = [](const std::string& path) {
    return path.empty() ? path : fs::absolute(expand_home(path)).string();
  };
  judging.train = probe.lines("train", absolute);
  judging.val = probe.lines("val", absolute);
  if (has_probe && judging.train.empty())
    probe.refuse("train", "a probe needs labelled images to fit on");

  if (root.text("rank_by") == "loss")
    root.refuse("rank_by",
                "a collapsed run often has the best loss. Add a probe, or use view_retrieval");
  judging.rank_by = root.choice(
      "rank_by",
      {"linear_top1", "linear_balanced", "knn_top1", "view_retrieval", "effective_rank", "top1"},
      {has_probe ? "linear_top1" : "view_retrieval"});
  if (!has_probe && (judging.rank_by.starts_with("linear") || judging.rank_by == "knn_top1"))
    root.refuse("rank_by", "that needs labels. Add 'probe: {train: PATH, val: PATH}'");
  read_halving(root, trials, judging);
  return judging;
}

}  // namespace

std::string canonical(const std::string& value) {
  double number = 0;
  const char* end = value.data() + value.size();
  const bool is_number = !value.empty() && std::from_chars(value.data(), end, number).ptr == end;
  return is_number && std::abs(number) < 0x1p53 ? fmt::format("{}", number) : value;
}

Sweep read_sweep(const std::string& path) {
  const fs::path place = expand_home(path);
  Setting file = read_yaml(place, path);
  if (file.kind != Setting::map)
    reject("{}: a sweep must hold keys, such as `base` and `grid`.", file.origin);
  Resolution resolution;
  Options root(file, resolution);
  Sweep sweep{.base = root.text("base"), .fixed = {}, .trials = {Values{}}};
  if (sweep.base.empty()) root.refuse("base", "a sweep needs a recipe, as in 'base: moco.yaml'");
  const fs::path beside = place.parent_path() / expand_home(sweep.base);
  if (is_same_file(beside, place)) root.refuse("base", "that is this file. Rename it");
  if (fs::is_regular_file(beside)) sweep.base = beside;

  for (const char* key : {"set", "grid", "random"}) root.section(key);
  if (const Setting* fixed = given(file, "set")) {
    for (const Setting& item : fixed->children) sweep.fixed.push_back(override_of(item.key, item));
  }
  if (const Setting* grid = given(file, "grid")) sweep.trials = read_grid(*grid);
  if (const Setting* random = given(file, "random"))
    sweep.trials = crossed(sweep.trials, read_random(*random), random->origin);
  sweep.repeats_dropped = drop_repeats(sweep.trials);
  sweep.names_its_score = root.is_set("rank_by");
  sweep.judging = read_judging(root, std::ssize(sweep.trials));

  // The keys within these sections are checked later, when each trial's recipe is read.
  for (const char* key : {"set", "grid", "random"}) file.ensure(key).children.clear();
  reject_unknown_keys(file, resolution.settings);
  check_keys(sweep, path);
  return sweep;
}

}  // namespace passl
