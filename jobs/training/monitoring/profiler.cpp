#include "jobs/training/monitoring/profiler.h"

#include <algorithm>

#include "core/operations/cost.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/output/json.h"

namespace passl {
namespace {

constexpr size_t kMostEvents = 50'000;
constexpr size_t kKernelsShown = 25;

/// A product shows both of its inputs, and any other operation only its first.
std::string operands_of(const Operation& operation) {
  const bool multiplies = multiplications_in(operation) > 0;
  return fmt::format("{}{}{} -> {}", to_string(operation.inputs[0]), multiplies ? " " : "",
                     multiplies ? to_string(operation.inputs[1]) : "",
                     to_string(operation.outputs[0]));
}

}  // namespace

Kernel Profiler::prepare(const Operation& operation) {
  return with_timer(timed_.prepare(operation), name_of(operation.op), operation);
}

std::optional<Kernel> Profiler::prepare_folded(const Operation& conv, const Operation& norm) {
  const std::optional<Kernel> kernel = timed_.prepare_folded(conv, norm);
  if (!kernel) return {};
  return with_timer(*kernel, "Conv+FrozenNorm", conv);
}

Kernel Profiler::with_timer(const Kernel& kernel, std::string_view name,
                            const Operation& operation) {
  const auto entry = totals_.try_emplace({std::string(name), operands_of(operation)}).first;
  const auto flops = static_cast<double>(2 * multiplications_in(operation));
  return {[=, this](const Arguments& args) {
            const double start = clock_.seconds();
            kernel.launch(args);
            std::byte flag{};
            timed_.download({&flag, 1}, flag_.get());
            add_event(entry->first, start);
            entry->second += {.seconds = clock_.seconds() - start, .launches = 1, .flops = flops};
          },
          kernel.workspace_bytes};
}

void Profiler::add_event(const Label& label, double start) {
  if (events_.empty()) begun_ = start;
  if (events_.size() < kMostEvents) events_.push_back({&label, start, clock_.seconds()});
}

void Profiler::end_step() {
  ended_ = clock_.seconds();
  if (++steps_ > 1) return;
  warm_ = ended_;
  first_step_ = totals_;
  for (auto& [label, total] : totals_) total = {};
}

std::string Profiler::table() const {
  if (steps_ == 0) return "profile: no step was taken";
  const auto steps = static_cast<double>(std::max<int64_t>(1, steps_ - 1));
  const double whole = ended_ - (steps_ > 1 ? warm_ : begun_);
  std::map<std::string, Total> by_operation;
  std::map<std::string, Total> by_kernel;
  Total all;
  for (const auto& [label, total] : steps_ > 1 ? totals_ : first_step_) {
    if (total.launches == 0) continue;
    for (Total* sum : {&by_operation[label.first],
                       &by_kernel[fmt::format("{} {}", label.first, label.second)], &all})
      *sum += total;
  }
  by_operation["(waiting for data or ranks, and logging)"].seconds = whole - all.seconds;

  std::string text =
      fmt::format("profile: {:.1f} ms and {:.4g} GFLOP a step, over {}", 1e3 * whole / steps,
                  all.flops / steps / 1e9, counted(static_cast<int64_t>(steps), "step"));
  for (const auto* rows : {&by_operation, &by_kernel}) {
    std::vector<std::pair<std::string, Total>> sorted(rows->begin(), rows->end());
    std::ranges::sort(sorted, std::greater(), [](const auto& row) { return row.second.seconds; });
    sorted.resize(std::min(sorted.size(), kKernelsShown));
    text += fmt::format("\n\n{:>9} {:>6} {:>6} {:>8}  {}", "ms", "share", "calls", "GFLOP/s",
                        rows == &by_kernel ? "kernel" : "operation");
    for (const auto& [name, total] : sorted) {
      text += fmt::format(
          "\n{:9.2f} {:5.1f}% {:6.0f} {:>8}  {}", 1e3 * total.seconds / steps,
          100 * total.seconds / whole, total.launches / steps,
          total.flops > 0 ? fmt::format("{:.0f}", total.flops / total.seconds / 1e9) : "", name);
    }
  }
  return text;
}

void Profiler::write_trace(const std::filesystem::path& path) const {
  Json events = Json::array();
  for (const auto& [label, start, end] : events_) {
    events.push_back(Json{{"name", label->first},
                          {"ph", "X"},                     // an event with a duration
                          {"ts", 1e6 * (start - begun_)},  // in microseconds
                          {"dur", 1e6 * (end - start)},
                          {"pid", 1},
                          {"tid", 1},
                          {"args", {{"operands", label->second}}}});
  }
  write_atomically(path, json_line(Json{{"traceEvents", std::move(events)}}));
}

}  // namespace passl
