#include "jobs/training/setup/announcement.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/graph/groups.h"
#include "core/support/text.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// Formats a range as "64 to 96", or as "96" if its ends are equal.
std::string span_of(int64_t least, int64_t most) {
  return least == most ? std::to_string(most) : fmt::format("{} to {}", least, most);
}

std::string describe_partition(const StepPlan& plan, const Recipe& recipe) {
  const BatchPartition& partition = plan.partition();
  const char* unit = plan.divides_model() ? "replica" : "rank";
  int64_t most = 0;
  for (int rank = 0; rank < partition.ranks; ++rank)
    most = std::max(most, partition.part_of(rank).images);
  const std::vector<BatchSlice> parts = partition.micro_batches_of(0);
  return fmt::format(
      "{} with {} images, in {}{}{}",
      counted(partition.ranks, plan.stages().count() > 1 ? "pipeline" : unit),
      span_of(partition.smallest_part(), most),
      parts.size() == 1 ? "one pass"
                        : fmt::format("{} micro-batches of {}", parts.size(),
                                      span_of(parts.back().images, parts.front().images)),
      partition.groups_span_ranks() ? "; batch-norm groups span ranks" : "",
      recipe.layout.shards_optimizer && partition.ranks > 1 ? "; the optimiser is sharded" : "");
}

/// Fills in the decisions that the recipe left open until the device was known.
std::vector<Decision> fitted_decisions(std::vector<Decision> decisions, const FittedPlan& fitted,
                                       const Backend& backend) {
  for (Decision& decision : decisions) {
    if (decision.key == "micro_batch_size") {
      decision.value = std::to_string(fitted.micro_batch_size());
      if (fitted.plan->stages().count() > 1)
        decision.reason = "whole batch-norm groups that fit the memory and keep the stages busy";
    } else if (decision.key == "recompute" && fitted.recompute == Recompute::norms) {
      decision.value = "norms";
    } else if (decision.key == "memory_limit_gb") {
      decision.value = fmt::format("{:.3g}", static_cast<double>(fitted.memory_limit) / 1e9);
      if (backend.memory_in_use() > 0) {
        decision.reason = fmt::format("other programs hold about {} of the GPU",
                                      format_bytes(backend.memory_in_use()));
      }
    }
  }
  return decisions;
}

void announce_model(const Recipe& recipe, const Variables& variables) {
  int64_t parameters = 0;
  for (const Variable* weight : variables.global(Region::parameters))
    parameters += weight->type.elements();
  console::say(fmt::format(
      "model:  {} on {} at {} px, {:.2f} million parameters",
      recipe.resolved.find("method.name")->value, recipe.training.backbone.name(),
      to_string(*recipe.resolved.find("data.image_size")), static_cast<double>(parameters) / 1e6));
  if (const FrozenTeacher* teacher = recipe.training.method->frozen_teacher()) {
    console::say(fmt::format("        the teacher is {}, a {} at {} px", teacher->name(),
                             teacher->model().backbone.name(), teacher->image_size()));
  }
}

void announce_batch(const Recipe& recipe) {
  const Groups& batch = recipe.training.batch;
  const std::string groups = recipe.training.backbone.has_batch_norm()
                                 ? " in " + counted(batch.count, "batch-norm group")
                                 : "";
  console::say(fmt::format("batch:  {}{}; {} steps an epoch, {} in all",
                           counted(batch.images, "image"), groups, recipe.clock.steps_per_epoch,
                           recipe.clock.total_steps()));
  const Setting* queue = recipe.resolved.find("method.queue_size");
  if (queue == nullptr || queue->value == "0") return;
  console::say(fmt::format("        the queue is full after step {}; the loss may rise until then",
                           ceil_div<int64_t>(std::stoll(queue->value), batch.images)));
}

void announce_tensor_ranks(const StepPlan& plan) {
  double split = 0;
  double all = 0;
  for (const Variable* weight : plan.variables().global(Region::parameters)) {
    all += static_cast<double>(weight->type.elements());
    if (weight->split) split += static_cast<double>(weight->type.elements());
  }
  const int ranks = plan.parallel_config().tensor_rank_count();
  console::say(
      fmt::format("        {} tensor ranks share each, and split {:.0f}% of the parameters", ranks,
                  100 * split / all));
  if (split > 0) return;
  console::warn(fmt::format(
      "no layer of this model can be split among {} tensor ranks, so they all do the same work.",
      ranks));
}

void announce_stages(const FittedPlan& fitted, const Backbone& backbone) {
  const Stages& stages = fitted.plan->stages();
  for (int stage = 0; stage < stages.count(); ++stage) {
    console::say(fmt::format("stage {}: {}; {} of state and {} of activations", stage,
                             layers_of(stages, stage, backbone),
                             format_bytes(fitted.stages[stage].state_bytes),
                             format_bytes(fitted.stages[stage].activation_bytes)));
  }
  console::say(fmt::format("        a stage is expected to be idle {:.0f}% of the time",
                           100 * fitted.plan->idle_share()));
}

}  // namespace

std::string layers_of(const Stages& stages, int stage, const Backbone& backbone) {
  const std::vector<std::string>& blocks = backbone.block_names();
  const size_t first = stages.first_block(stage);
  const size_t last = std::min<size_t>(stages.last_block(stage), blocks.size() - 1);
  return fmt::format("{}{}{}", blocks[first], last > first ? " to " + blocks[last] : "",
                     stage == stages.count() - 1 ? " and the heads" : "");
}

void announce_decisions(const std::vector<Decision>& decisions, std::string_view prefix) {
  for (const Decision& decision : decisions) {
    if (!decision.key.starts_with(prefix)) continue;
    if (!decision.automatic && decision.value == "unused") {
      console::warn(fmt::format("{} has no effect: {}", decision.key, decision.reason));
      continue;
    }
    const std::string line =
        fmt::format("{} = {}  ({})", decision.key, decision.value, decision.reason);
    decision.automatic ? console::say("auto: " + line) : console::warn(line);
  }
}

void announce(const RunSetup& setup, const FittedPlan& fitted, const Backend& backend) {
  const Recipe& recipe = setup.recipe;
  const StepPlan& plan = *fitted.plan;
  for (const std::string& departure : setup.departures) console::warn("PASSL recipe: " + departure);
  announce_decisions(fitted_decisions(recipe.decisions, fitted, backend));
  warn_of(setup.dataset->omissions().sentences());
  console::say(fmt::format("data:   {} images in {}", setup.dataset->size(),
                           describe_paths(recipe.data.train)));
  announce_model(recipe, plan.variables());
  announce_batch(recipe);
  console::say("layout: " + describe_partition(plan, recipe) +
               (plan.is_asynchronous() ? ", for each trainer" : ""));
  if (plan.parallel_config().tensor_rank_count() > 1) announce_tensor_ranks(plan);
  if (plan.sent_bytes() > 0) {
    console::say(
        fmt::format("        the first rank sends {} in a step", format_bytes(plan.sent_bytes())));
  }
  console::say(
      fmt::format("device: {}, {}", backend.description(), name_of(recipe.training.precision)));
  if (plan.stages().count() > 1) return announce_stages(fitted, recipe.training.backbone);
  console::say(fmt::format("memory: {} of state and {} of activations",
                           format_bytes(plan.variables().total_bytes()),
                           format_bytes(plan.activation_bytes())));
}

}  // namespace passl
