#include "tests/checks/layouts.h"

#include <algorithm>

#include "backends/backends.h"
#include "tests/support/recipes.h"
#include "weights/checkpoint.h"

namespace passl::test {

namespace {

const std::map<std::string, std::vector<std::string>>& variants() {
  static const std::map<std::string, std::vector<std::string>> all{
      {"moco_v2_running", {"method=moco_v2", "method.key_norm=running"}},
      {"moco_v2_continued",
       {"method=moco_v2", "pretrained=any",
        "continuation={wait_epochs: 1, fixed_statistics: true, anchor: 3}"}},
      {"simclr_consistency",
       {"method=simclr", "method.consistency_weight=3", "optimizer=original_lars"}},
      {"byol_probe", {"method=byol", "method.online_probe=true", "method.teacher_start=random"}},
      {"swav_queue", {"method=swav", "method.queue_size=40", "method.queue_start_epoch=0"}},
      {"pixpro_instance", {"method=pixpro", "method.instance_weight=1"}},
      {"byol_scaled", {"method=byol"}},  // with a loss scale, whatever the precision
      {"supervised_frozen",
       {"method=supervised", "backbone.frozen_stages=2",
        "optimizer={name: adamw, epsilon: 1e-3, weight_decay: {start: 0, end: 1}}"}}};
  return all;
}

/// Between them these have every kind of layer, of mask and of frozen part.
const std::map<std::string, std::vector<std::string>>& transformer_variants() {
  const std::string vit =
      "backbone={name: vit_tiny, width: 8, depth: 3, heads: 2, mlp_width: 12, patch_size: 2}";
  const std::string convnext =
      "backbone={name: convnextv2_atto, widths: [2, 3, 4, 6], depths: [1, 1, 2, 1], patch_size: 1, "
      "layer_scale: true}";
  static const std::map<std::string, std::vector<std::string>> all{
      {"mae",
       {"method={name: mae, decoder_width: 8, decoder_depth: 1}", vit, "backbone.drop_path=0.3"}},
      {"moco_v3_vit", {"method=moco_v3", vit}},
      {"dino_vit",
       {"method={name: dino, patch_weight: 1}", vit,
        "backbone={drop_path: 0.3, layer_scale: true, registers: 1}"}},
      {"dino_vit_continued",
       {"method=dino", vit, "pretrained=any", "backbone={positions: rotary, activation: swiglu}"}},
      {"supervised_convnext",
       {"method={name: supervised, mixup: 0.8, cutmix: 1}", convnext, "backbone.drop_path=0.3"}},
      {"pixpro_convnext", {"method=pixpro", convnext, "backbone.frozen_stages=1"}}};
  return all;
}

}  // namespace

std::vector<std::string> methods_and_variants() {
  std::vector<std::string> names = methods_and_variants_on_resnets();
  for (const auto& [name, overrides] : transformer_variants()) names.push_back(name);
  return names;
}

std::vector<std::string> methods_and_variants_on_resnets() {
  std::vector<std::string> names = method_names();
  std::erase_if(names,
                [](const std::string& name) { return transformer_variants().contains(name); });
  for (const auto& [name, overrides] : variants()) names.push_back(name);
  return names;
}

TrainingSettings tiny(const std::string& method, int64_t groups, const std::string& precision) {
  std::vector<std::string> overrides{"precision=" + precision, "batch_size=26", "epochs=5",
                                     "optimizer.weight_decay=0.01", "optimizer.clip_grad_norm=2"};
  const auto add = [&](const std::vector<std::string>& more) {
    overrides.insert(overrides.end(), more.begin(), more.end());
  };
  if (transformer_variants().contains(method)) {
    // With its usual epsilon, AdamW would blow up the rounding of gradients that should be zero.
    add({"data.image_size=8", "optimizer.lr=0.01", "optimizer.epsilon=1e-3",
         "schedule.warmup_epochs=0"});
    add(transformer_variants().at(method));
  } else {
    add({"backbone.width=2", "data.image_size=10", "optimizer.lr=0.05"});
    add(variants().contains(method) ? variants().at(method) : std::vector{"method=" + method});
  }
  const Circumstances circumstances{.images = 51};
  const Setting known = moco_with(overrides, circumstances).resolved;
  for (const std::string setting :
       {"method.hidden_dim=12", "method.dim=6", "method.queue_size=40", "method.prototypes=18",
        "method.freeze_epochs=1", "data.local_crops.count=1"}) {
    const Setting* value = known.find(setting.substr(0, setting.find('=')));
    if (value != nullptr && value->value != "0") overrides.push_back(setting);
  }
  TrainingSettings settings = moco_with(overrides, circumstances).training;
  settings.precision = precision_named(precision).value_or(settings.precision);  // fp16 too
  settings.scales_loss |= method.ends_with("_scaled");
  settings.batch.count = std::max(groups, settings.method->fewest_groups());
  return settings;
}

Trajectory::Trajectory(const TrainingSettings& settings, const ParallelConfig& parallel_config,
                       const ParallelConfig* later, const std::string& file) {
  const auto backend =
      settings.precision == Precision::fp64 ? make_reference_backend() : make_cpu_backend();
  const ParallelConfig* current = &parallel_config;
  auto trainer = std::make_unique<Trainer>(settings, *backend, parallel_config);
  initialize(*trainer);
  for (int64_t step = 0; step < 3; ++step) {
    const Outcome outcome(*trainer, settings, step, *current);
    losses.push_back(outcome.loss);
    std::ranges::copy(outcome.gradient, std::back_inserter(gradients));
    if (later == nullptr || step != 0) continue;
    save_state(file, trainer->snapshot(true)->store(), 1, {});
    current = later;
    trainer = std::make_unique<Trainer>(settings, *backend, *later);
    trainer->store().initialize(0, Region::frozen_teacher);
    Checkpoint(file).restore(trainer->store());
  }
  state = whole_state(*trainer);
}

double Trajectory::distance_to(const Trajectory& other) const {
  return std::max({distance(losses, other.losses), distance(gradients, other.gradients),
                   distance(state, other.state)});
}

Recipe recipe_for(const TrainingSettings& settings, const Parallelism& parallel) {
  Recipe recipe;
  recipe.training = settings;
  recipe.device.precision = settings.precision;
  recipe.end_step = INT64_MAX;
  recipe.layout.parallel = parallel;
  return recipe;
}

}  // namespace passl::test
