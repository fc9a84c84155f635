#include "recipe/recipe.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <filesystem>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/augment/transforms.h"
#include "recipe/layers.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

constexpr int64_t kPapersGroupSize = 32;  // a batch of 256 on 8 GPUs

LocalCrops read_local_crops(Options options, Size full, const Method* method) {
  LocalCrops local{options.integer("count", {0, 64}, {0})};
  if (local.count == 0) {
    for (const char* key : {"size", "scale"}) options.unused(key, "there are no local crops");
    return local;
  }
  if (method != nullptr && !method->takes_local_views())
    options.refuse("count", "this method takes only two views. Use 0");
  const int side = std::max(1, std::min(full.height, full.width) * 96 / 224);
  local.size = read_size(options, "size", {side, "as 96 is to 224"});
  local.area = read_interval(options, "scale", {0, 1, true}, {0.05, 0.14});
  return local;
}

/// An eighth of the memory is half of what `micro_batch_size: auto` leaves.
size_t read_cache(Options& data, const Circumstances& circumstances) {
  const double tenths = std::floor(static_cast<double>(circumstances.host_memory) / 8e8);
  const double budget =
      1e9 * data.number("cache_gb", {0, 1e6}, {tenths / 10, "an eighth of this rank's memory"});
  const double needed = circumstances.pixels.mean_bytes * static_cast<double>(circumstances.images);
  const std::string reason = needed == 0 ? "the images need no decoding"
                                         : fmt::format("decoded, the images take about {}",
                                                       format_bytes(static_cast<size_t>(needed)));
  return data.flag("cache", {needed > 0 && needed <= budget, reason}) ? static_cast<size_t>(budget)
                                                                      : 0;
}

int64_t read_batch_size(Options& root, int64_t images) {
  constexpr int64_t kUsual = 256;
  const int64_t quarter = std::bit_floor<uint64_t>(images / 4);
  const int64_t size = root.integer(
      "batch_size", {2, 1 << 24},
      images >= kUsual
          ? Default<int64_t>{kUsual, "the papers' usual one"}
          : Default<int64_t>{
                std::max(quarter, std::clamp<int64_t>(images, 2, 8)),
                fmt::format("a power of two within a quarter of the {} images, or up to 8",
                            images)});
  if (size > images) {
    root.refuse("batch_size", fmt::format("the dataset has only {} images. Lower it, as in -o "
                                          "batch_size={}, or add images",
                                          images, std::max<int64_t>(2, images)));
  }
  return size;
}

Groups read_groups(Options& root, int64_t batch, const Method& method, const Backbone& backbone) {
  const int64_t fewest = method.fewest_groups();
  const std::string need = fmt::format("the method needs {} groups in a batch", fewest);
  const int64_t fitted = ceil_div(batch, std::max(fewest, ceil_div(batch, kPapersGroupSize)));
  int64_t size = root.integer("bn_group_size", kCount,
                              {fitted, fmt::format("at most {}, as on one of the papers' GPUs; {}",
                                                   kPapersGroupSize, need)});
  if (ceil_div(batch, size) < fewest) {
    size = ceil_div(batch, fewest);
    root.overrule("bn_group_size", size, need);
  }
  const Groups groups{batch, ceil_div(batch, size)};
  if (groups.size(groups.count - 1) == 1 && backbone.final_size() == 1) {
    root.refuse("bn_group_size",
                "that leaves batch-norm a group with a single value, since the last feature map is "
                "1x1. Raise it, batch_size or data.image_size");
  }
  return groups;
}

std::optional<Recompute> read_recompute(Options& root) {
  const std::vector<std::string> names{"none", "norms", "blocks"};
  const bool is_set = root.is_set("recompute");
  const std::string name =
      root.choice("recompute", names, {"none", "norms where activations take much memory"});
  if (!is_set) return std::nullopt;
  return static_cast<Recompute>(std::ranges::find(names, name) - names.begin());
}

void read_color_placement(Options& data, Recipe& recipe) {
  const bool can = !recipe.augment.color_augments().empty();
  const bool has_gpu = !recipe.device.gpus.empty();
  const char* reason = can ? (has_gpu ? "a GPU would wait for the loader" : "there is no GPU")
                           : "data.augment ends in no such work on RGB bytes";
  if (data.flag("color_on_device", {can && has_gpu, reason}))
    recipe.training.color_augments = recipe.augment.color_augments();
}

void read_layout(Options& root, const std::string& method, Recipe& recipe) {
  recipe.micro_batch_size = root.integer("micro_batch_size", kCount,
                                         {0, "as many whole batch-norm groups as fit the memory"});
  recipe.memory_limit = static_cast<size_t>(
      1e9 * root.number("memory_limit_gb", {0, 1e6, true}, {0, "this rank's share of the device"}));
  recipe.recompute = read_recompute(root);
  Options parallel = root.section("parallel");
  recipe.parallel = read_parallelism(parallel, recipe.training.backbone, method);
  recipe.shards_optimizer =
      parallel.flag("shard_optimizer", {false}) && recipe.parallel.servers == 0;
  recipe.timeout = parallel.number("timeout_s", kPositive, {600});
}

int64_t read_validation_steps(Options& root, const Recipe& recipe) {
  if (recipe.val_data.empty()) {
    root.unused("validate_every", "there is no data.val");
    return 0;
  }
  const double epochs = root.number(
      "validate_every", {0, 1e9},
      recipe.training.method->classes() > 0
          ? Default<double>{1, "epoch"}
          : Default<double>{static_cast<double>(ceil_div<int64_t>(recipe.clock.epochs, 10)),
                            "epochs: a tenth of the run"});
  return epochs == 0 ? 0 : std::max<int64_t>(1, recipe.clock.steps_in(epochs));
}

/// Saved as an absolute path, so that config.yaml works from any folder.
std::string read_path(Options& options, std::string_view key) {
  return options.lines(key, [](const std::string& path) {
    if (path.empty() || names_synthetic_data(path)) return path;
    return std::filesystem::absolute(expand_home(path)).string();
  });
}

}  // namespace

int default_loader_threads(int cores) { return std::clamp(cores, 1, 16); }

double usual_unreadable_share(int64_t images) {
  return std::clamp(std::ceil(5000.0 / static_cast<double>(images)), 50.0, 200.0) / 1000;
}

int64_t most_unreadable(int64_t images, double share) {
  return static_cast<int64_t>(share * static_cast<double>(images) + 1e-6);
}

bool is_layout_key(std::string_view path) {
  constexpr std::array<std::string_view, 19> kKeys{"data.cache_gb",
                                                   "data.color_on_device",
                                                   "recompute",
                                                   "keep_checkpoints",
                                                   "validate_every",
                                                   "data.max_unreadable",
                                                   "memory_limit_gb",
                                                   "device",
                                                   "cuda",
                                                   "micro_batch_size",
                                                   "parallel",
                                                   "data.threads",
                                                   "data.cache",
                                                   "data.val",
                                                   "max_steps",
                                                   "log_every",
                                                   "checkpoint_every",
                                                   "output_dir",
                                                   "report"};
  return std::ranges::count(kKeys, path) > 0;
}

Recipe read_recipe(const Setting& given, const Circumstances& circumstances) {
  Resolution resolution;
  Options root(given, resolution);
  Recipe recipe;
  TrainingSettings& training = recipe.training;
  // Sections are saved in the order in which they are first asked for.
  const Options method = root.section("method");
  root.section("backbone");
  Options data = root.section("data");
  const Options optimizer = root.section("optimizer");
  const Options schedule = root.section("schedule");

  recipe.train_data = read_path(data, "train");
  recipe.val_data = read_path(data, "val");
  const ModelCard card = read_model(root, data, circumstances.typical_side, circumstances.pixels);
  training.backbone = card.backbone;
  recipe.preprocess = card.preprocess;
  recipe.decoding = card.decoding;
  recipe.decoding.version = card.preprocess.pixels().reader_version;
  recipe.decoding.takes_masks = data.flag("masks", {recipe.decoding.version == 1});
  const int64_t epochs = root.integer("epochs", kCount, {200});
  const std::optional<int64_t> max_steps = root.optional_integer("max_steps", kNonNegative);
  const int64_t images = circumstances.takes_steps ? circumstances.images : Circumstances{}.images;
  const int64_t batch = read_batch_size(root, images);
  recipe.clock = {epochs, images / batch};
  const int64_t total_steps = recipe.clock.total_steps();
  recipe.end_step = std::min(max_steps.value_or(total_steps), total_steps);

  training.method = read_method(
      method,
      {images, batch, total_steps, training.backbone.feature_count(), recipe.clock.steps_per_epoch,
       circumstances.takes_steps ? circumstances.classes : Circumstances{}.classes});
  if (training.backbone.frozen_stages == 4 && training.method->classes() == 0) {
    root.section("backbone")
        .refuse("frozen_stages",
                "that leaves this method no part of the backbone to train. Lower it, or use "
                "method: supervised");
  }
  recipe.pretrained = read_path(root, "pretrained");
  recipe.load = read_path(root, "load");
  const ViewFormat format = card.view_format();
  const LocalCrops local =
      read_local_crops(data.section("local_crops"), format.size,
                       circumstances.takes_steps ? training.method.get() : nullptr);
  training.local_views = {local.count, local.size.height, local.size.width};
  recipe.augment = TransformList(data, "augment", {}, format, local);
  training.batch = read_groups(root, batch, *training.method, training.backbone);
  training.optimizer = read_optimizer(optimizer, batch, recipe.clock);
  training.rate = read_schedule(schedule, training.optimizer.rate, recipe.clock);
  recipe.seed = root.integer("seed", kNonNegative, {0});
  recipe.device = read_device(root, given, circumstances.fast_bf16, circumstances.find_gpus);
  training.precision = recipe.device.precision;
  training.scales_loss = recipe.device.scales_loss;

  recipe.loader_threads = static_cast<int>(
      data.integer("threads", {1, 1024},
                   {default_loader_threads(circumstances.cores), "one a core, at most 16"}));
  recipe.cache_bytes = read_cache(data, circumstances);
  recipe.unreadable_share = data.number(
      "max_unreadable", kFraction,
      {recipe.decoding.version == 1 ? 0.5 : usual_unreadable_share(circumstances.images),
       "a small share of the images"});
  recipe.limits_unreadable = data.is_set("max_unreadable") || recipe.decoding.version == 1;
  read_color_placement(data, recipe);
  read_layout(root, resolution.settings.find("method.name")->value, recipe);
  recipe.log_every = root.integer("log_every", kCount, {10});
  recipe.checkpoint_every =
      root.integer("checkpoint_every", {0, 1e9}, {0, "after each epoch, and every 30 minutes"});
  recipe.kept_checkpoints = root.integer("keep_checkpoints", kCount, {3});
  recipe.reports = root.flag("report", {true});
  recipe.validate_every = read_validation_steps(root, recipe);
  recipe.output_dir = root.text("output_dir", [&](const std::string& path) {
    return path.empty() ? "runs/" + resolution.settings.find("method.name")->value : path;
  });

  reject_unknown_keys(given, resolution.settings);
  if (recipe.train_data.empty()) {
    reject("the recipe names no data. Set data.train in it, or pass --data PATH.");
  }
  recipe.resolved = std::move(resolution.settings);
  recipe.decisions = std::move(resolution.decisions);
  for (const Decision& decision : recipe.decisions) {
    if (is_layout_key(decision.key))
      apply(text_override(decision.key, "auto", ""), recipe.resolved);
  }
  return recipe;
}

}  // namespace passl
