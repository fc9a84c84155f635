#include "jobs/training/setup/announcement.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/support/text.h"
#include "jobs/datasets/data_counts.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// For instance "96", or "64 to 96".
std::string span_of(int64_t least, int64_t most) {
  return least == most ? std::to_string(most) : fmt::format("{} to {}", least, most);
}

std::string describe(const BatchPartition& layout, int stages, const Recipe& recipe) {
  int64_t most = 0;
  for (int rank = 0; rank < layout.ranks; ++rank)
    most = std::max(most, layout.part_of(rank).images);
  const std::vector<BatchSlice> parts = layout.micro_batches_of(0);
  return fmt::format(
      "{} with {} images, in {}{}{}", counted(layout.ranks, stages > 1 ? "pipeline" : "rank"),
      span_of(layout.smallest_part(), most),
      parts.size() == 1 ? "one pass"
                        : fmt::format("{} micro-batches of {}", parts.size(),
                                      span_of(parts.back().images, parts.front().images)),
      layout.groups_span_ranks() ? "; batch-norm groups span ranks" : "",
      recipe.shards_optimizer && layout.ranks > 1 ? "; the optimiser is sharded" : "");
}

void announce_stages(const FittedTrainer& fitted, const Backbone& backbone) {
  const Stages& stages = fitted.trainer->stages();
  for (int stage = 0; stage < stages.count(); ++stage) {
    console::say(fmt::format("stage {}: {}; {} of state and {} of activations", stage,
                             layers_of(stages, stage, backbone),
                             format_bytes(fitted.stages[stage].state_bytes),
                             format_bytes(fitted.stages[stage].activation_bytes)));
  }
  console::say(fmt::format("        a stage is expected to be idle {:.0f}% of the time",
                           100 * fitted.trainer->idle_share()));
}

}  // namespace

std::string layers_of(const Stages& stages, int stage, const Backbone& backbone) {
  const std::vector<std::string> units = backbone.block_names();
  const size_t first = stages.first_unit(stage);
  const size_t last = std::min<size_t>(stages.last_unit(stage), units.size() - 1);
  return fmt::format("{}{}{}", units[first], last > first ? " to " + units[last] : "",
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

void announce(const RunSetup& setup, const FittedTrainer& fitted, const Backend& backend) {
  const Recipe& recipe = setup.recipe;
  const Trainer& trainer = *fitted.trainer;
  const BatchPartition& layout = trainer.partition();
  std::vector<Decision> decisions = recipe.decisions;
  for (Decision& decision : decisions) {  // some were left open until the device was known
    if (decision.key == "micro_batch_size")
      decision.value = std::to_string(layout.micro_batches_of(0).front().images);
    if (decision.key == "micro_batch_size" && trainer.stages().count() > 1)
      decision.reason = "whole batch-norm groups that fit the memory and keep the stages busy";
    if (decision.key == "recompute" && fitted.recompute == Recompute::norms)
      decision.value = "norms";
    if (decision.key == "memory_limit_gb")
      decision.value = fmt::format("{:.3g}", static_cast<double>(fitted.limit) / 1e9);
    if (decision.key == "memory_limit_gb" && backend.memory_in_use() > 0)
      decision.reason = fmt::format("other programs hold about {} of the card",
                                    format_bytes(backend.memory_in_use()));
  }
  for (const std::string& departure : setup.departures) console::warn("PASSL recipe: " + departure);
  announce_decisions(decisions);
  warn_of(setup.dataset->omissions().sentences());
  int64_t parameters = 0;
  for (const Variable* weight : trainer.variables().whole(Region::parameters)) {
    parameters += weight->type.elements();
  }
  const TrainingSettings& training = recipe.training;
  console::say(fmt::format("data:   {} images in {}", setup.dataset->size(),
                           describe_paths(recipe.train_data)));
  console::say(fmt::format("model:  {} on {} at {} px, {:.2f} million parameters",
                           recipe.resolved.find("method.name")->value, training.backbone.name,
                           to_string(*recipe.resolved.find("data.image_size")),
                           static_cast<double>(parameters) / 1e6));
  console::say(
      fmt::format("batch:  {} images in {} batch-norm groups; {} steps an epoch, {} in all",
                  training.batch.images, training.batch.count, recipe.clock.steps_per_epoch,
                  recipe.clock.total_steps()));
  if (const Setting* queue = recipe.resolved.find("method.queue_size");
      queue != nullptr && queue->value != "0") {
    console::say(
        fmt::format("        the queue is full after step {}; the loss may rise until then",
                    ceil_div<int64_t>(std::stoll(queue->value), training.batch.images)));
  }
  console::say("layout: " + describe(layout, trainer.stages().count(), recipe) +
               (trainer.is_asynchronous() ? ", for each trainer" : ""));
  if (trainer.sent_bytes() > 0) {
    console::say(fmt::format("        the first rank sends {} in a step",
                             format_bytes(trainer.sent_bytes())));
  }
  console::say(fmt::format("device: {}, {}", backend.description(), name_of(training.precision)));
  if (trainer.stages().count() > 1) return announce_stages(fitted, training.backbone);
  console::say(fmt::format("memory: {} of state and {} of activations",
                           format_bytes(trainer.variables().total_bytes()),
                           format_bytes(trainer.activation_bytes())));
}

}  // namespace passl
