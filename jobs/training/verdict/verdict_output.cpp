#include "jobs/training/verdict/verdict_output.h"

#include <fmt/core.h>

#include "core/support/text.h"
#include "jobs/output/result_fields.h"
#include "jobs/output/table.h"
#include "jobs/probing/comparison_output.h"
#include "jobs/report/html.h"
#include "jobs/report/run_report.h"

namespace passl {
namespace {

std::string difference_text(const Score& difference) {
  return fmt::format("{}: {:+.2f} ({})", verdict_of(difference), difference.value,
                     signed_interval_text(difference));
}

Table run_verdict_table(const Verdict& verdict) {
  Table table{{"backbone", "linear top-1", "95% interval", "versus start"}};
  if (verdict.teacher) table.front().emplace_back("versus teacher");
  const auto add = [&](const std::string& name, const Score& top1) {
    table.push_back({name, two_decimals(top1.value), interval_text(top1)});
    table.back().resize(table.front().size());
  };
  const auto add_judged = [&](const char* role, const JudgedBackbone& backbone) {
    add(fmt::format("{}, step {}", role, backbone.step), backbone.linear_top1);
    table.back()[3] = difference_text(backbone.versus_start);
    if (backbone.versus_teacher) table.back()[4] = difference_text(*backbone.versus_teacher);
  };
  add("start", verdict.start);
  if (verdict.teacher) add("teacher", *verdict.teacher);
  add_judged("last", verdict.last);
  if (verdict.best.step != verdict.last.step && verdict.best.step != 0)
    add_judged("best", verdict.best);
  return table;
}

std::string advice_of(const Verdict& verdict) {
  const JudgedBackbone& best = verdict.best;
  if (best.step == 0)
    return fmt::format("Use {}, which is the start. Training did not improve on it.", best.file);
  if (best.versus_start.low > 0)
    return fmt::format("Use {}. It is better than the start.", best.file);
  if (best.versus_start.high < 0)
    return fmt::format("{} is worse than random weights, so the run has failed.", best.file);
  return fmt::format("Use {}. These images cannot show whether it is better than the start.",
                     best.file);
}

std::string basis_of(const Verdict& verdict) {
  return fmt::format("a linear probe on {}, which took no part in choosing the best backbone",
                     counted(verdict.images, "held-out image"));
}

void add_comparisons(Json& json, const JudgedBackbone& backbone) {
  json["linear_top1_interval"] = interval_json(backbone.linear_top1);
  json["versus_start"] = difference_json(backbone.versus_start);
  if (backbone.versus_teacher) json["versus_teacher"] = difference_json(*backbone.versus_teacher);
}

std::string verdict_section(const Verdict& verdict) {
  const Table table = run_verdict_table(verdict);
  std::string rows;
  for (const std::vector<std::string>& row : table) {
    const char* tag = &row == &table.front() ? "th" : "td";
    rows += "<tr>";
    for (const std::string& cell : row) {
      const std::string word = cell.substr(0, cell.find(':'));
      const std::string style =
          word == "better" || word == "worse" ? fmt::format(R"( class="{}")", word) : "";
      rows += fmt::format("<{0}{1}>{2}</{0}>", tag, style, html::escape(cell));
    }
    rows += "</tr>";
  }
  return html::section("Verdict", fmt::format("By {}.", basis_of(verdict)),
                       fmt::format(R"(<h3>{}</h3><div class="wide"><table>{}</table></div>)",
                                   html::escape(advice_of(verdict)), rows));
}

}  // namespace

std::string to_text(const Verdict& verdict) {
  return fmt::format("\nverdict, by {}:\n{}{}", basis_of(verdict),
                     to_text(run_verdict_table(verdict)), advice_of(verdict));
}

void add_verdict(Json& json, const Verdict& verdict) {
  json["linear_top1"] = verdict.last.linear_top1.value;
  add_comparisons(json, verdict.last);
  json["start_linear_top1"] = verdict.start.value;
  if (verdict.teacher) json["teacher_linear_top1"] = verdict.teacher->value;
  json["best"] = {{"file", verdict.best.file},
                  {"step", verdict.best.step},
                  {"linear_top1", verdict.best.linear_top1.value}};
  add_comparisons(json["best"], verdict.best);
}

void add_to_report(const Verdict& verdict, const std::filesystem::path& report) {
  fill_report_slot(report, kVerdictSlot, verdict_section(verdict));
}

}  // namespace passl
