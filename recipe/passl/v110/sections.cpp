#include "recipe/passl/v110/sections.h"

#include <algorithm>
#include <array>

#include "core/support/text.h"
#include "recipe/passl/dialect.h"
#include "recipe/passl/run_settings.h"

namespace passl::v110 {
namespace {

/// Whether an override sets a key of ours rather than one of PASSL's. A key that both have, such as
/// `epochs`, counts as PASSL's and is translated. The exceptions are `output_dir` when a flag sets
/// it, and `optimizer`, which is ours unless it has PASSL's own keys or capitalised class names.
bool is_ours(const Override& change) {
  constexpr auto kOurs = std::to_array<std::string_view>(
      {"method",           "backbone",        "data",      "schedule",  "max_steps",
       "batch_size",       "bn_group_size",   "precision", "tf32",      "cuda",
       "micro_batch_size", "memory_limit_gb", "parallel",  "log_every", "checkpoint_every",
       "validate_every",   "pretrained",      "load",      "recompute", "keep_checkpoints",
       "report",           "continuation"});
  constexpr auto kTheirOptimizers = std::to_array<std::string_view>(
      {"optimizer.use_nesterov", "optimizer.grad_clip", "optimizer.lars_coeff",
       "optimizer.lars_weight_decay", "optimizer.exclude_from_weight_decay", "optimizer.beta1",
       "optimizer.layer_decay"});
  const std::string& path = change.path;
  const std::string section = path.substr(0, path.find('.'));
  if (section == "output_dir") return change.value.origin.starts_with("--");
  if (section != "optimizer") return std::ranges::count(kOurs, section) > 0;
  const Setting* name = path == "optimizer.name" ? &change.value : change.value.child("name");
  if (name != nullptr) return name->value == lowercase(name->value);
  if (change.value.value == "None") return false;
  return std::ranges::none_of(kTheirOptimizers,
                              [&](std::string_view key) { return path.starts_with(key); });
}

/// PASSL gives a batch size for each rank, and ours is global, so the ranks must be given or
/// inferred.
void translate_batch(Options& root, Options sampler, Translation& out) {
  const int64_t per_rank = required_count(sampler, "batch_size");
  const int64_t steps = root.integer("accumulate_grad_steps", {1, 1 << 20}, {1});
  const std::optional<int64_t> stated = root.optional_integer("global_batch_size", kCount);
  std::optional<int64_t> ranks = root.optional_integer("passl_ranks", {1, 1 << 12});
  if (!ranks && stated && *stated % (per_rank * steps) != 0) {
    root.refuse("global_batch_size",
                fmt::format("that is no multiple of batch_size {} x accumulate_grad_steps {}. "
                            "Change one, or set passl_ranks",
                            per_rank, steps));
  }
  const char* reason =
      ranks ? "as given" : (stated ? "from global_batch_size" : "as PASSL's rates assume");
  if (!ranks) ranks = stated ? *stated / (per_rank * steps) : kUsualRanks;
  set_batch(
      {.images = std::min(per_rank * steps, int64_t{1} << 30U) * *ranks,
       .in_one_pass = per_rank,
       .formula = fmt::format("batch_size {} x accumulate_grad_steps {} x passl_ranks {} ({})",
                              per_rank, steps, *ranks, reason)},
      out);
  out.scale.published_batch = stated.value_or(per_rank * kUsualRanks);
  if (steps > 1)
    out.add_departure(
        "accumulation is exact, and the rate, teacher and queue move once for each whole batch");
  translate_sampling(sampler, /*usual=*/true, out);
}

/// Sets our `key` to the dataset's path, and returns the dataset's class name.
std::string translate_source(Options& dataset, const char* key, Translation& out) {
  std::string kind = dataset.choice(
      "name", {"ImageNet", "ImageNetCoord", "MultiCropDataset", "CIFAR10", "Cifar10"}, {""});
  if (const std::string path = dataset.text("dataroot"); !path.empty()) out.set_text(key, path);
  if (lowercase(kind) == "cifar10") out.scale.images = 50'000;
  ignore_keys(dataset, {"mode", "download"}, "the images are read from dataroot");
  // These two are accepted and ignored, since the method decides what a batch holds.
  dataset.flag("return_label", {false});
  dataset.flag("return_two_sample", {false});
  return kind;
}

void translate_data(Options& root, Translation& out) {
  Options loaders = root.section("dataloader");
  Options train = loaders.section("train");
  Options dataset = train.section("dataset");
  translate_views(dataset, translate_source(dataset, "data.train", out), out);
  out.scale.images = root.integer("total_images", kCount, {out.scale.images});
  translate_batch(root, train.section("sampler"), out);
  ignore_loader_keys(train);
  if (!out.validates || !loaders.is_set("val"))
    return loaders.unused(
        "val", "without EvaluateHook, PASSL does not use it either. Set data.val to validate");
  Options val = loaders.section("val");
  Options images = val.section("dataset");
  translate_source(images, "data.val", out);
  translate_validation_views(images, out);
  ignore_loader_keys(val);
  val.unused("sampler", "validation counts every image once");
}

void translate_sharding(Options sharding, Translation& out) {
  sharding.integer("sharding_stage", {2, 2}, {2});
  if (sharding.flag("offload", {false}))
    out.add_departure("nothing is offloaded to the host; micro-batches save the memory");
  sharding.unused("accumulate_grad", "accumulate_grad_steps decides that");
}

void translate_hardware(Options& root, Translation& out) {
  const bool is_mixed = root.flag("use_amp", {false});
  set_precision(is_mixed, "use_amp", out);
  root.unused("AMP", is_mixed ? "weights stay in fp32, and fp16 finds its own loss scale"
                              : "use_amp is off");

  if (root.is_map("sharding") || root.flag("sharding", {false}))
    out.set("parallel.shard_optimizer", "true");
  if (root.is_map("sharding")) translate_sharding(root.section("sharding"), out);

  Options hybrid = root.section("hybrid");
  if (const int64_t ranks = hybrid.integer("mp_degree", kCount, {1}); ranks > 1)
    out.set("parallel.tensor_ranks", "{}", ranks);
  const int64_t stages = hybrid.integer("pp_degree", kCount, {1});
  if (stages == 1)
    return hybrid.unused("dp_degree",
                         "the launcher or --nproc sets the ranks, and passl_ranks the batch");
  out.set("parallel.pipeline_stages", "{}", stages);
  if (const auto replicas = hybrid.optional_integer("dp_degree", kCount))
    out.set("parallel.pipeline_replicas", "{}", *replicas);
}

void translate_bookkeeping(Options& root, Translation& out) {
  root.unused("timestamp", "--resume must find the folder again");
  ignore_keys(
      root, {"checkpoint", "timer_config"},
      "the run keeps its latest state, as often as checkpoint_every says, and times itself");
  ignore_keys(root, {"image_shape", "save_inference_dir", "infer_add_softmax"},
              "only PASSL's --export uses them");
  ignore_keys(root, {"use_byol_iters", "use_simclr_iters"},
              "schedules follow the real batch and data");

  Options log = root.section("log_config");
  log.choice("name", {"LogHook"}, {"LogHook"});
  out.set("log_every", "{}", log.integer("interval", kCount, {10}));
  for (Options& hook : root.sections("custom_config", {Setting{Setting::list}})) {
    hook.choice("name", {"EvaluateHook"}, {""});
    out.validates = true;
  }
}

void translate_sections(Setting& file, Resolution& resolution, Translation& out) {
  Options root(file, resolution);
  translate_model(root.section("model"), out);
  translate_run(root, out);
  translate_bookkeeping(root, out);
  translate_data(root, out);
  translate_optimization(root, out);
  translate_hardware(root, out);
}

}  // namespace
}  // namespace passl::v110

namespace passl {

const Dialect& v110_dialect() {
  static constexpr Dialect kDialect{.optimizer_key = "optimizer",
                                    .data_keys = {"dataloader.train.dataset.dataroot"},
                                    .is_ours = v110::is_ours,
                                    .translate = v110::translate_sections};
  return kDialect;
}

}  // namespace passl
