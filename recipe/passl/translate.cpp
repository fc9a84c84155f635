#include "recipe/passl/translate.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <map>

#include "core/support/error.h"
#include "core/support/text.h"
#include "recipe/passl/translation.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// PASSL's batch sizes are for each rank, and its rates assume this many ranks.
constexpr int64_t kUsualRanks = 8;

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
       "optimizer.lars_weight_decay", "optimizer.exclude_from_weight_decay"});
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

/// PASSL has Python evaluate its values. This handles the expressions that its recipes use: `None`,
/// tuples, and quotients such as `1.0/255.0`.
void read_as_python(Setting& setting) {
  for (Setting& item : setting.children) read_as_python(item);
  const std::string text = setting.value;
  if (setting.kind != Setting::text) return;
  if (text == "None") setting = {.key = setting.key, .origin = setting.origin};
  if (text.starts_with('(') && text.ends_with(')')) {
    setting.children =
        parse_yaml(fmt::format("[{}]", text.substr(1, text.size() - 2)), setting.origin, false)
            .children;
    setting.kind = Setting::list;
    setting.value.clear();
    return read_as_python(setting);
  }
  std::string bare = text;
  std::erase(bare, ' ');
  const char* end = bare.data() + bare.size();
  double top = 0;
  double bottom = 0;
  const char* slash = std::from_chars(bare.data(), end, top).ptr;
  if (slash != bare.data() && slash != end && *slash == '/' &&
      std::from_chars(slash + 1, end, bottom).ptr == end && bottom != 0) {
    setting.value = fmt::format("{}", top / bottom);
  }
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
  out.scale.batch = std::min(per_rank * steps, int64_t{1} << 30U) * *ranks;
  out.set("batch_size", "{}", out.scale.batch);
  if (!out.model.is_frozen) out.set("bn_group_size", "{}", per_rank);

  const int64_t product = out.scale.batch;
  out.scale.batch = static_cast<int64_t>(
      std::clamp(out.overridden_or("batch_size", static_cast<double>(product)), 1.0, 1e9));
  if (out.scale.batch == product) {
    out.add_departure(
        "the batch is {} on any number of ranks: batch_size {} x accumulate_grad_steps {} x "
        "passl_ranks {} ({})",
        product, per_rank, steps, *ranks, reason);
  }
  out.scale.published_batch = stated.value_or(per_rank * kUsualRanks);
  if (steps > 1)
    out.add_departure(
        "accumulation is exact, and the rate, teacher and queue move once for each whole batch");
  if (!sampler.flag("shuffle", {true})) out.add_departure("the images are shuffled");
  if (!sampler.flag("drop_last", {true}))
    out.add_departure("each epoch leaves out the images that fill no whole batch");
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

void ignore_loader_keys(Options& loader) {
  ignore_keys(loader, {"loader", "num_workers"},
              "data.threads loads the images, with a thread for each core");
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
  // Paddle's gpu:N is our cuda:N. Our own reader refuses any name that neither of us knows.
  const std::string device =
      root.text("device", [](const std::string& given) { return given.empty() ? "gpu" : given; });
  const std::string ours = device.starts_with("gpu:") ? "cuda" + device.substr(3) : device;
  out.set_text("device", device == "gpu" ? "auto" : ours);
  if (device == "gpu") out.add_departure("where there is no GPU, the CPU is used");

  const bool is_mixed = root.flag("use_amp", {false});
  out.set("precision", "{}", is_mixed ? "auto" : "fp32");
  root.unused("AMP", is_mixed ? "weights stay in fp32, and fp16 finds its own loss scale"
                              : "use_amp is off");
  if (is_mixed)
    out.add_departure("use_amp means bf16 where the device has it, and fp16 only on older GPUs");

  if (root.is_map("sharding") || root.flag("sharding", {false}))
    out.set("parallel.shard_optimizer", "true");
  if (root.is_map("sharding")) translate_sharding(root.section("sharding"), out);

  Options hybrid = root.section("hybrid");
  if (hybrid.integer("mp_degree", kCount, {1}) > 1)
    hybrid.refuse("mp_degree", "a layer cannot be split among ranks. Use 1");
  const int64_t stages = hybrid.integer("pp_degree", kCount, {1});
  if (stages == 1)
    return hybrid.unused("dp_degree",
                         "the launcher or --nproc sets the ranks, and passl_ranks the batch");
  out.set("parallel.pipeline_stages", "{}", stages);
  if (const auto replicas = hybrid.optional_integer("dp_degree", kCount))
    out.set("parallel.pipeline_replicas", "{}", *replicas);
}

void translate_run_settings(Options& root, const std::string& name, Translation& out) {
  const int64_t epochs = required_count(root, "epochs");
  out.scale.epochs = static_cast<double>(epochs);
  out.set("epochs", "{}", epochs);
  const int64_t seed = root.integer("seed", kNonNegative, {0});
  out.set("seed", "{}", seed);
  if (seed == 0) out.add_departure("seed 0 is a seed like any other, so the run repeats");

  const std::filesystem::path folder = root.text("output_dir");
  out.set_text("output_dir",
               (folder.empty() ? "output_dir" : folder) / std::filesystem::path(name).stem());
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

GivenRecipe translate(Setting file, const std::string& name,
                      const std::vector<Override>& overrides) {
  // Keys of ours, in the file or in an override, are set aside and applied after the translation.
  std::vector<Override> ours;
  file.children.remove_if([&](const Setting& item) {
    const bool moves = item.key != "optimizer" && is_ours({item.key, item});
    if (moves) ours.push_back({item.key, item});
    return moves;
  });
  bool names_data = false;
  const Setting* epochs = file.child("epochs");
  const double written_epochs = epochs != nullptr ? std::strtod(epochs->value.c_str(), nullptr) : 0;
  read_as_python(file);
  for (Override change : overrides) {
    names_data |= change.path == "data" || change.path == "data.train" ||
                  change.path == "dataloader.train.dataset.dataroot";
    if (is_ours(change)) {
      ours.push_back(change);
      continue;
    }
    read_as_python(change.value);
    apply(change, file);
  }

  Resolution resolution;
  Options root(file, resolution);
  Translation out(name + ", translated", ours);
  out.scale.written_epochs = written_epochs;
  translate_model(root.section("model"), out);
  translate_run_settings(root, name, out);
  translate_data(root, out);
  translate_optimization(root, out);
  translate_hardware(root, out);
  out.set("continuation.enabled", "false");  // PASSL trains pretrained weights like any others
  reject_unknown_keys(file, resolution.settings);

  // Keys that have no effect for the same reason are reported in one sentence.
  std::map<std::string, std::vector<std::string>> keys_by_reason;
  for (const Decision& decision : resolution.decisions)
    keys_by_reason[decision.reason].push_back(decision.key);
  for (const auto& [reason, keys] : keys_by_reason)
    out.add_departure("{} {} no effect: {}", join(keys), keys.size() == 1 ? "has" : "have", reason);
  if (const Setting* method = out.overridden("method.name");
      method != nullptr && method->value != out.ours().find("method.name")->value) {
    reject("{}: a PASSL recipe's model decides its method. Start from {}.yaml instead.",
           method->origin, method->value);
  }
  return {.recipe = complete(out.ours(), ours),
          .departures = out.departures(),
          .published_images = names_data ? 0 : out.scale.images};
}

}  // namespace

GivenRecipe assemble_recipe(const std::string& name, const std::vector<Override>& overrides) {
  Setting file = load_recipe(name);
  if (const Setting* model = file.find("Model.name")) {
    reject(
        "{}: this is a recipe of PASSL's later framework, for the model {}. Only the ResNet "
        "recipes with a `model` section can be run.",
        model->origin, model->value);
  }
  if (file.child("model") == nullptr || file.child("dataloader") == nullptr)
    return {complete(std::move(file), overrides)};
  return translate(std::move(file), name, overrides);
}

}  // namespace passl
