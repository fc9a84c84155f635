// Translates the section `Model` into our sections `backbone` and `method`. Its `name` is that of a
// function in PASSL, which fixes nearly all of the model.

#include <algorithm>
#include <array>

#include "core/support/text.h"
#include "recipe/passl/run_settings.h"
#include "recipe/passl/tasks/sections.h"
#include "recipe/passl/vit.h"

namespace passl::tasks {
namespace {

constexpr std::string_view kSwavPretraining = "swav_resnet50_pretrain";

/// PASSL's ResNet is Paddle's, which draws its filters by their inputs, with each block's last
/// scale set to 0.
void write_resnet50(bool is_frozen, Translation& out) {
  out.model.is_frozen = is_frozen;
  out.set("backbone",
          "{{name: resnet50, stem: imagenet, init: he_fan_in, zero_init_residual: true, "
          "frozen_stages: {}}}",
          is_frozen ? 4 : -1);
  if (!is_frozen) report_synchronised_norm(out);
}

/// `layer` is the start of the names of the classifier's parameters in PASSL.
void write_classifier(Options& section, const char* classes_key, const std::string& layer,
                      Translation& out) {
  out.model.parts.push_back({layer, "classifier."});
  out.set("data.holdout", "0");
  out.set("method", "{{name: supervised, classes: {}}}",
          section.integer(classes_key, {2, 1e6}, {1000}));
}

void report_head_norm(Translation& out) {
  out.add_departure("batch-norm in a head is over the whole batch of one view");
}

void simsiam(Options& /*model*/, Translation& out) {
  write_resnet50(/*is_frozen=*/false, out);
  out.model.parts = {
      {"encoder.", "backbone."}, {"encoder.fc.", "projector."}, {"predictor.", "predictor."}};
  // The projector's last bias is frozen at 0, which is the same as having none.
  out.set("method",
          "{{name: simsiam, hidden_dim: 2048, dim: 2048, head_layers: 3, head_bias: none, "
          "head_norm: true, head_ending: norm_without_affine, head_init: xavier, "
          "predictor_dim: 512, predictor_bias: last}}");
}

void simsiam_probe(Options& model, Translation& out) {
  write_resnet50(/*is_frozen=*/true, out);
  write_classifier(model, "class_num", "fc.", out);
}

/// Returns `Model.backbone`, which holds the keys of SwAV's heads too.
Options swav_network(Options& model, bool is_frozen, Translation& out) {
  Options network = model.section("backbone");
  network.choice("type", {"swavresnet50"}, {""});
  write_resnet50(is_frozen, out);
  if (is_frozen) return network;
  out.model.parts = {{"res_model.encoder.", "backbone."}};
  out.add_departure(
      "batch-norm measures the batch. PASSL's SwAV freezes it, unless it runs on several GPUs");
  return network;
}

void swav(Options& model, Translation& out) {
  Options network = swav_network(model, /*is_frozen=*/false, out);
  out.model.parts.insert(out.model.parts.end(), {{"res_model.projection_head.", "projector."},
                                                 {"res_model.prototypes.", "prototypes."}});
  if (!network.flag("normalize", {false}))
    network.refuse("normalize", "SwAV's scores must be cosines. Use True");
  if (model.numbers("crops_for_assign", 0, {}, {{0, 1}}) != std::vector<double>{0, 1})
    model.refuse("crops_for_assign", "the two full views make the codes. Use [0, 1]");
  const std::vector<double> crops = model.numbers("nmb_crops", 0, {0, 64}, {{2, 6}});
  out.model.local_views = crops.size() > 1 ? static_cast<int64_t>(crops[1]) : 0;
  model.flag("apex", {false});  // it chooses only how batch-norm is synchronised
  const int64_t queue = model.integer("queue_length", {0, 1e9}, {0});
  out.set("method",
          "{{name: swav, hidden_dim: {}, dim: {}, head_layers: 2, head_bias: all, head_norm: true, "
          "head_ending: bare, head_init: xavier, prototypes: {}, temperature: 0.1, epsilon: {}, "
          "sinkhorn_iterations: 3, queue_size: {}}}",
          network.integer("hidden_mlp", {0, 1e9}, {0}), required_count(network, "output_dim"),
          required_count(network, "nmb_prototypes"), model.number("epsilon", kPositive, {0.05}),
          queue);
  report_head_norm(out);
  out.add_departure("the backbone's batch-norm sees one view at a time");
  if (queue == 0 || out.overridden("method.queue_size") != nullptr) return;
  out.set("method.queue_start_epoch", "15");
  out.add_departure(
      "a queue of {} is used from epoch 15, as in the paper. PASSL ignores queue_length, as "
      "method.queue_size: 0 would",
      queue);
}

void swav_probe(Options& model, Translation& out) {
  Options network = swav_network(model, /*is_frozen=*/true, out);
  network.integer("output_dim", {0, 0}, {0});
  network.flag("eval_mode", {true});
  write_classifier(model, "class_num", "linear.linear.", out);
}

void swav_classifier(Options& model, Translation& out) {
  Options network = swav_network(model, /*is_frozen=*/false, out);
  required_count(network, "output_dim");
  write_classifier(network, "output_dim", "res_model.projection_head.", out);
  out.add_departure("the classifier starts from normal draws of deviation 0.01, not Xavier's");
}

void moco_v3(Options& /*model*/, Translation& out) {
  PasslViT{.position_table = "moco_v3", .init = "split_xavier", .has_frozen_patches = true}.write(
      out);
  out.model.parts = {{"base_encoder.", "backbone."},
                     {"base_encoder.head.", "projector."},
                     {"predictor.", "predictor."}};
  out.set("method",
          "{{name: moco_v3, temperature: 0.2, momentum: 0.99, momentum_rises: true, "
          "hidden_dim: 4096, dim: 256, head_layers: 3, head_bias: none, head_norm: true, "
          "head_ending: norm_without_affine, head_init: xavier, predictor_dim: 4096, "
          "predictor_bias: none, predictor_ending: norm_without_affine}}");
  out.add_departure(
      "the teacher keeps 99% of itself in a step, as in the paper. PASSL's takes 99% of the "
      "student");
  out.add_departure("keys do not go through a predictor, as in the paper. PASSL's do");
  report_head_norm(out);
}

void moco_v3_probe(Options& model, Translation& out) {
  PasslViT{.position_table = "moco_v3", .init = "split_xavier", .is_frozen = true}.write(out);
  write_classifier(model, "class_num", "head.", out);
}

template <int64_t Heads>
void deit(Options& model, Translation& out) {
  PasslViT{.width = 64 * Heads, .heads = Heads, .drop_path = read_drop_rates(model)}.write(out);
  out.model.parts = {{"", "backbone."}};
  write_classifier(model, "class_num", "head.", out);
  out.add_departure(
      "new weights have a deviation of 0.02 as in DeiT, and 0.01 in the classifier. PASSL's have "
      "0.002");
}

struct ModelFunction {
  std::string_view name;
  void (*translate)(Options&, Translation&);
};

constexpr auto kModels = std::to_array<ModelFunction>({
    {"simsiam_resnet50_pretrain", simsiam},
    {"simsiam_resnet50_linearprobe", simsiam_probe},
    {kSwavPretraining, swav},
    {"swav_resnet50_linearprobe", swav_probe},
    {"swav_resnet50_finetune", swav_classifier},
    {"mocov3_vit_base_pretrain", moco_v3},
    {"mocov3_vit_base_linearprobe", moco_v3_probe},
    {"DeiT_tiny_patch16_224", deit<3>},
    {"DeiT_small_patch16_224", deit<6>},
    {"DeiT_base_patch16_224", deit<12>},
});

}  // namespace

void translate_model(Options model, Translation& out) {
  if (lowercase(model.text("name")).starts_with("dino"))
    model.refuse("name",
                 "its classifier reads more than the backbone's pooled features, and cannot be "
                 "trained here. Score those features with passl_probe --checkpoint MODEL");
  out.model.name = model.choice("name", names_in(kModels), {""});
  std::ranges::find(kModels, out.model.name, &ModelFunction::name)->translate(model, out);
}

bool is_classifier(const Translation& out) {
  return out.ours().find("method.name")->value == "supervised";
}

void translate_prototype_freezing(Options model, Translation& out) {
  if (out.model.name != kSwavPretraining) return;
  const double steps = model.number("freeze_prototypes_niters", kNonNegative, {5005});
  out.set("method.freeze_epochs", "{}", in_epochs(steps, out));
  if (steps > 0 && out.overridden("method.freeze_epochs") == nullptr)
    out.add_departure(
        "the prototypes learn from epoch {:.3g}, which is step {} of the recipe's batch and data. "
        "PASSL never unfreezes them",
        in_epochs(steps, out), steps);
}

}  // namespace passl::tasks
