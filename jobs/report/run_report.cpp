#include "jobs/report/run_report.h"

#include <algorithm>
#include <array>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/output/console.h"
#include "jobs/report/html.h"
#include "jobs/report/pictures.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

constexpr double kSecondsBetweenWrites = 10;
constexpr double kShareForSearch = 0.02;  // of the run's time
constexpr double kLongestSearchSeconds = 15;

/// A field of metrics.jsonl that counts seconds, and its name on the page.
struct Activity {
  const char* key;
  const char* name;
};
constexpr std::array<Activity, 5> kActivities{{{"compute_seconds", "computing"},
                                               {"wait_seconds", "waiting for data"},
                                               {"validation_seconds", "validating"},
                                               {"save_seconds", "saving"},
                                               {"report_seconds", "reporting"}}};

std::string start_of_slot(std::string_view name) { return fmt::format("<!-- {} -->", name); }
std::string end_of_slot(std::string_view name) { return fmt::format("<!-- end of {} -->", name); }
std::string slot(std::string_view name) { return start_of_slot(name) + end_of_slot(name); }

double total_seconds(const History& history) {
  double total = 0;
  for (const Activity& activity : kActivities) total += history.total(activity.key);
  return total;
}

}  // namespace

void fill_report_slot(const std::filesystem::path& report, std::string_view name,
                      const std::string& html) try {
  if (!is_there(report)) return;
  std::string page = read_file(report);
  const size_t begin = page.find(start_of_slot(name));
  const size_t end = page.find(end_of_slot(name), begin);
  if (end == std::string::npos) return;
  const size_t inside = begin + start_of_slot(name).size();
  write_atomically(report, page.replace(inside, end - inside, html));
} catch (const std::runtime_error& error) {
  console::warn(fmt::format("the report lacks the {}: {}", name, error.what()));
}

RunReport::RunReport(const RunSetup& setup, int64_t steps_taken)
    : setup_(setup),
      steps_(steps_taken),
      history_(setup.folder->metrics()),
      warnings_(history_.warnings()) {
  attempt([&] { events_.emplace(setup.folder->path(), steps_taken); });
  if (!setup.dataset->is_synthetic())
    attempt([&] { views_ = views_section(*setup.dataset, setup.recipe); });
  write("training");
}

RunReport::~RunReport() {
  if (is_finished_) return;
  for (const std::string& warning : console::take_warnings()) warn(warning);
  finish(steps_, "failed");
}

void RunReport::attempt(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    if (!std::exchange(has_failed_, true))
      console::warn(fmt::format("the report is incomplete: {}", error.what()));
  }
}

void RunReport::observe(const Metrics& line) {
  const bool is_first = !history_.latest().contains("loss");
  history_.add(line);
  steps_ = static_cast<int64_t>(line.at("step"));
  attempt([&] {
    if (events_) events_->add(line);
  });
  if (is_first || since_written_.seconds() > kSecondsBetweenWrites) write("training");
}

void RunReport::warn(const std::string& text) {
  constexpr size_t kMostShown = 100;
  if (warnings_.size() >= kMostShown || std::ranges::count(warnings_, text) > 0) return;
  warnings_.push_back(text);
  attempt([&] {
    if (events_) events_->add_text(fmt::format("warnings/{}", warnings_.size()), steps_, text);
  });
}

void RunReport::find_neighbours() {
  if (setup_.dataset->is_synthetic()) return;
  const Stopwatch watch;
  attempt([&] {
    neighbours_.section = neighbours_section(
        *setup_.dataset, setup_.recipe, setup_.folder->backbone(),
        std::min(kLongestSearchSeconds, kShareForSearch * total_seconds(history_)));
  });
  neighbours_.seconds = watch.seconds();
  neighbours_.since_end = {};
}

void RunReport::update_neighbours_if_due() {
  const bool is_due = kShareForSearch * neighbours_.since_end.seconds() >= neighbours_.seconds;
  if (!is_due || setup_.dataset->is_synthetic()) return;
  find_neighbours();
  write("training");
}

void RunReport::finish(int64_t steps, const std::string& state) {
  steps_ = steps;
  is_finished_ = true;
  write(state);
}

std::string RunReport::summary() const {
  std::vector<std::pair<std::string, std::string>> figures{
      {"steps", fmt::format("{} of {}", steps_, setup_.recipe.clock.total_steps())},
      {"time", console::duration(total_seconds(history_))}};
  const auto add = [&](const char* key, const char* name, int decimals) {
    if (history_.latest().contains(key))
      figures.emplace_back(name, fmt::format("{:.{}f}", history_.latest().at(key), decimals));
  };
  add("images_per_s", "images/s", 0);
  add("loss", "loss", 3);
  add("effective_rank", "effective rank", 1);
  for (const auto& [key, name] : {std::pair{"knn_top1", "kNN top-1"}, {"top1", "top-1"}}) {
    if (history_.start_scores().contains(key))
      figures.emplace_back(fmt::format("{} at the start, %", name),
                           fmt::format("{:.1f}", history_.start_scores().at(key)));
    add(key, fmt::format("{}, %", name).c_str(), 1);
  }
  std::string text = html::headline(figures);
  if (!counts_.empty())
    text += fmt::format("<p class=\"warning\">Of the data: {}.</p>", html::escape(counts_));
  for (const std::string& warning : warnings_)
    text += fmt::format("<p class=\"warning\">{}</p>", html::escape(warning));
  return text;
}

std::string RunReport::curves(
    const std::vector<std::pair<const char*, const char*>>& titles) const {
  std::vector<html::Chart> charts;
  charts.reserve(titles.size());
  for (const auto& [key, title] : titles)
    charts.push_back({.title = title,
                      .series = {{.name = key,
                                  .color = std::string(html::color(0)),
                                  .points = history_.curve(key)}},
                      .is_percent = html::is_percent_score(key)});
  return html::draw(charts);
}

std::string RunReport::time_spent() const {
  const double total = total_seconds(history_);
  if (total == 0) return "";
  std::string bar;
  std::string legend;
  for (size_t i = 0; i < kActivities.size(); ++i) {
    const double seconds = history_.total(kActivities.at(i).key);
    bar += fmt::format(R"(<div style="width: {:.2f}%; background: {}"></div>)",
                       100 * seconds / total, html::color(i));
    legend +=
        fmt::format(R"(<span><i style="background: {}"></i>{} {:.1f}% ({})</span>)", html::color(i),
                    kActivities.at(i).name, 100 * seconds / total, console::duration(seconds));
  }
  return html::section(
      "Where the time went",
      history_.total("wait_seconds") > 0.2 * total
          ? "The loader is the limit. Try more data.threads, data.cache, or passl_data pack."
          : "Of the first rank, over all the steps that were kept.",
      fmt::format(R"(<div class="bar">{}</div><div class="legend">{}</div>)", bar, legend));
}

void RunReport::write(const std::string& state) {
  attempt([&] {
    const std::filesystem::path path = setup_.folder->report();
    if (is_there(path) && !html::is_our_page(read_file(path)))
      fail("{} is someone else's, and is left alone", path.string());
    const Recipe& recipe = setup_.recipe;
    std::string body = slot(kVerdictSlot) + summary() + slot(kClassifierSlot);
    body += html::section("Curves", "A falling loss does not show that the features are good.",
                          curves({{"knn_top1", "kNN top-1 on data.val, %"},
                                  {"top1", "Top-1 on held-out images, %"},
                                  {"loss", "Loss"},
                                  {"lr", "Learning rate"},
                                  {"grad_norm", "Gradient norm"},
                                  {"images_per_s", "Images per second"}}));
    body += html::section(
        "Feature health",
        "The rank is about how many directions a batch's features use. It falls from its random "
        "start, and should then level off or rise. A spread near 0 or a rank near 1 is a collapse.",
        curves({{"effective_rank", "Effective rank of the backbone"},
                {"feature_spread", "Spread of the backbone"},
                {"embedding_rank", "Effective rank of the embedding"},
                {"embedding_spread", "Spread of the embedding"}}));
    body += time_spent() + neighbours_.section + views_;
    body += html::section("Recipe", "With every auto resolved.",
                          fmt::format("<pre>{}</pre>", html::escape(to_yaml(recipe.resolved))));
    const std::string subtitle = fmt::format(
        "{} · {} with {} on {} images", state, recipe.resolved.find("method.name")->value,
        recipe.training.backbone.name(), setup_.dataset->size());
    write_atomically(path,
                     html::page(recipe.output.folder, subtitle, body, /*live=*/!is_finished_));
  });
  since_written_ = {};
}

}  // namespace passl
