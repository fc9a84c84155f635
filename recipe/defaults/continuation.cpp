#include "recipe/defaults/continuation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "models/pretrained/anchor.h"
#include "recipe/composition.h"
#include "recipe/defaults/backbone_defaults.h"

namespace passl {
namespace {

constexpr const char* kContinuationOrigin = "bundled defaults for pretrained weights";

bool has_starting_weights(const Setting& given) {
  return std::ranges::any_of(std::array{"pretrained", "load"}, [&](const char* key) {
    const Setting* model = given.find(key);
    return model != nullptr && (!model->value.empty() || !model->children.empty());
  });
}

/// Reads `continuation.enabled`.
bool read_enabled(Options& section, const Setting& given) {
  // The first release trained pretrained weights like any others, and its runs must go on so.
  const Setting* reader = given.find("data.reader_version");
  const bool is_first_release = reader != nullptr && reader->value == "1";
  if (!has_starting_weights(given)) return section.flag("enabled", {false, "the start is random"});
  return section.flag("enabled", is_first_release
                                     ? Default<bool>{false, "as when the run began"}
                                     : Default<bool>{true, "the run starts from trained weights"});
}

/// How far SGD moves a layer depends on the scale of its weights and of the method's loss. AdamW's
/// steps do not, so one rate suits every method and every start.
void default_to_adamw(Setting& given, std::vector<Decision>& decisions) {
  const bool has_rate =
      is_set_by_user(given, "optimizer.lr") || is_set_by_user(given, "optimizer.base_lr");
  const bool has_name = is_set_by_user(given, "optimizer.name");
  // A rate that comes without a name is meant for the method's own optimiser.
  if (has_name ? given.find("optimizer.name")->value != "adamw" : has_rate) {
    if (const Setting* name = given.find("optimizer.name"); name != nullptr && !has_name)
      decisions.push_back({"optimizer.name", name->value, "the method's, since the rate is given"});
    return;
  }
  given.ensure("optimizer").children.remove_if([](const Setting& item) {
    return item.origin.starts_with("bundled ") && item.key != "groups";
  });
  const auto decide = [&](const char* key, const char* value, const char* reason) {
    if (is_set_by_user(given, key)) return;
    apply(text_override(key, value, kContinuationOrigin), given);
    decisions.push_back({key, value, reason});
  };
  decide("optimizer.name", "adamw", "its steps suit pretrained weights of any scale");
  if (!has_rate) decide("optimizer.lr", "0.002", "for the new heads; the backbone's is lower");
  decide("optimizer.weight_decay", "0.0001", "too little to wear pretrained weights down");
}

/// Without labels or a teacher, a few thousand images can refine a transformer's last blocks, but
/// not all of them.
bool refines_few_blocks(const Setting& given) {
  const Setting* method = given.find("method.name");
  return names_vit(given) &&
         (method == nullptr || (method->value != "supervised" && method->value != "distill"));
}

/// Dropped paths would only shake the features off their anchor.
void default_to_few_blocks(Setting& given) {
  if (!refines_few_blocks(given)) return;
  for (const auto& [key, value] :
       {std::pair{"backbone.frozen_blocks", "auto"}, {"backbone.drop_path", "0"}}) {
    if (!is_set_by_user(given, key)) apply(text_override(key, value, kContinuationOrigin), given);
  }
}

/// Has the backbone wait for the heads, and then warm up for as long again.
Schedule read_waiting(Options& section, Clock clock) {
  const double fitted = std::min(1.0, static_cast<double>(clock.epochs) / 10);
  const int64_t wait = clock.steps_in(
      section.number("wait_epochs", {0, static_cast<double>(clock.epochs)},
                     {fitted, "the new heads learn first, for a tenth of the epochs, at most 1"}));
  return [wait](int64_t step) {
    if (wait == 0) return 1.0;
    return std::clamp(static_cast<double>(step + 1 - wait) / static_cast<double>(wait), 0.0, 1.0);
  };
}

/// Labels and teachers say where the features should go, so the backbone may follow them faster. A
/// teacher gives far more for each image than a label does.
double default_rate_scale(const Method& method) {
  if (method.frozen_teacher() != nullptr) return 0.4;
  return method.classes() > 0 ? 0.1 : 0.05;
}

std::map<std::string, double> read_rate_scales(Options& section, const Backbone& backbone,
                                               const Method& method) {
  const double top = section.number(
      "lr_scale", kNonNegative,
      {default_rate_scale(method), "of optimizer.lr, for the backbone's last block"});
  const auto last = static_cast<double>(backbone.block_names().size() - 1);
  const int ratio = backbone.architecture().token_layout() ? 20 : 2;
  const double fitted = std::round(100 * std::pow(1.0 / ratio, 1 / std::max(last, 1.0))) / 100;
  const double decay = section.number(
      "layer_decay", kFraction,
      {fitted, fmt::format("the first block gets 1/{} of the last one's rate", ratio)});
  std::map<std::string, double> scales;
  for (const auto& [name, block] : backbone.blocks_of_weights())
    scales[name] = top * std::pow(decay, last - block);
  return scales;
}

}  // namespace

bool is_continuation(const Setting& given) {
  if (!has_starting_weights(given)) return false;
  Resolution ignored;
  Options section = Options(given, ignored).section("continuation");
  return read_enabled(section, given);
}

Setting with_continuation_defaults(Setting given, std::vector<Decision>& decisions) {
  default_to_adamw(given, decisions);
  default_to_few_blocks(given);

  // The recipes for ImageNet and CIFAR-10, in subfolders, have schedules that suit their own
  // length.
  const Setting* epochs = given.child("epochs");
  if (epochs != nullptr && !is_set_by_user(given, "epochs") &&
      epochs->origin.find('/') == std::string::npos)
    apply(text_override("epochs", "auto", kContinuationOrigin), given);
  return given;
}

Default<int64_t> continuation_batch_size(int64_t images) {
  const auto size = static_cast<int64_t>(std::bit_floor<uint64_t>(images / 32));
  return {std::min(std::clamp<int64_t>(size, 16, 256), std::max<int64_t>(images, 2)),
          fmt::format("about 32 steps in an epoch of {} images, from 16 to 256", images)};
}

Default<int64_t> continuation_epochs(int64_t steps_per_epoch, const Setting& given) {
  const int64_t steps = refines_few_blocks(given) ? 400 : 1000;
  return {std::clamp<int64_t>(ceil_div(steps, steps_per_epoch), 10, 100),
          fmt::format("about {} steps, in 10 to 100 epochs", steps)};
}

void read_continuation(Options& root, const Setting& given, Clock clock,
                       TrainingSettings& training) {
  const bool has_start = has_starting_weights(given);
  if (!has_start && given.child("continuation") == nullptr) return;
  Options section = root.section("continuation");
  if (!read_enabled(section, given) || !has_start) {
    for (const char* key : {"wait_epochs", "lr_scale", "layer_decay", "fixed_statistics", "anchor"})
      section.unused(key, has_start ? "continuation.enabled is false" : "the start is random");
    return;
  }
  const bool has_targets =
      training.method->classes() > 0 || training.method->frozen_teacher() != nullptr;
  training.optimizer.waiting_share = read_waiting(section, clock);
  training.optimizer.groups.pretrained_scales =
      read_rate_scales(section, training.backbone, *training.method);
  if (section.flag("fixed_statistics",
                   {true, "batch-norm keeps the statistics that the weights were trained with"}))
    training.backbone = training.backbone.with_fixed_statistics();
  const double anchor =
      section.number("anchor", kNonNegative,
                     has_targets ? Default<double>{0, "the method has targets of its own"}
                                 : Default<double>{1, "the features are held near the start's"});
  if (anchor > 0 && training.backbone.has_trainable_weights())
    training.method = with_anchor(training.method, anchor);
}

}  // namespace passl
