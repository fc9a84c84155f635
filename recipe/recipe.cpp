#include "recipe/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>

#include "core/graph/groups.h"
#include "core/operations/color_augment.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/augment/transforms.h"
#include "data/dataset.h"
#include "recipe/composition.h"
#include "recipe/defaults/backbone_defaults.h"
#include "recipe/defaults/continuation.h"
#include "train/optimizer/schedule.h"

// Keys are saved in config.yaml, and decisions are announced, in the order in which they are read.
namespace passl {
namespace {

constexpr int64_t kPapersBatchSize = 256;
constexpr int64_t kPapersGroupSize = 32;  // the papers divide their batch among 8 GPUs

/// Reads a path or a list of paths. They are made absolute, so that config.yaml works from any
/// folder.
std::string read_path(Options& options, std::string_view key) {
  return options.lines(key, [](const std::string& path) {
    if (path.empty() || names_synthetic_data(path)) return path;
    return std::filesystem::absolute(expand_home(path)).string();
  });
}

/// Reads the names of the starting weights. `pretrained: auto` stands for ImageNet's weights of the
/// backbone, unless a whole model is loaded.
StartSettings read_start(Options& root, const Backbone& backbone) {
  const std::string load = read_model_name(root, "load");
  if (!root.is_auto("pretrained")) return {read_model_name(root, "pretrained"), load};
  std::string usual = load.empty() ? backbone.architecture().public_weights() : "";
  if (load.empty() && usual.empty())
    root.refuse("pretrained", "no public weights are known for this backbone. Name some, or null");
  return {root.text("pretrained", [&](const std::string& /*given*/) { return usual; }), load};
}

/// A teacher that was trained on images of over 8 bits must see their values on the same scale.
void check_teacher_range(Options& root, const Method& method, const PixelFormat& pixels) {
  if (method.frozen_teacher() == nullptr || !pixels.range) return;
  const std::vector<double>& own = method.frozen_teacher()->model().pixel_range;
  if (own.empty() || own == std::vector{pixels.range->low, pixels.range->high}) return;
  root.section("method").refuse(
      "teacher",
      fmt::format("it was trained on another range of values. Add -o 'data.range=[{}, {}]'", own[0],
                  own[1]));
}

/// Returns the sizes that the recipe's backbone takes, when its images have about this side.
ImageSizes backbone_image_sizes(const Setting& given, int side) {
  Resolution ignored;
  Options backbone = Options(given, ignored).section("backbone");
  const std::vector<std::string> names = architecture_names();
  return read_architecture(backbone.choice("name", names, {names.front()}), backbone,
                           {.height = side})
      ->image_sizes();
}

void warn_of_partial_patches(Options& options, const char* key, Size size,
                             const Backbone& backbone) {
  const int64_t patch = backbone.architecture().image_sizes().multiple;
  if (size.height % patch != 0 || size.width % patch != 0)
    options.remark(
        key,
        fmt::format("the backbone sees only whole patches of {} px, and not the pixels left over",
                    patch));
}

/// Reads the paths of the data, the backbone, and how images are prepared for it. Returns the
/// format of a full-size view.
ViewFormat read_inputs(Options& root, const Setting& given, const Circumstances& circumstances,
                       Recipe& recipe) {
  Options data = root.section("data");
  recipe.data.train = read_path(data, "train");
  recipe.data.val = read_path(data, data.layout_key("val"));
  const ModelCard card =
      read_model(root, data, circumstances.typical_side,
                 backbone_image_sizes(given, circumstances.typical_side), circumstances.pixels);
  warn_of_partial_patches(data, "image_size", card.view_format().size, card.backbone);
  recipe.training.backbone = card.backbone;
  recipe.data.preprocess = card.preprocess;
  Decoding& decoding = recipe.data.decoding;
  decoding = card.decoding;
  decoding.version = card.preprocess.pixels().reader_version;
  decoding.takes_masks = data.flag("masks", {decoding.version == 1});
  decoding.hints = {.root = read_path(data, "root"),
                    .label_column = data.text("label_column"),
                    .label_pattern = data.text("label_pattern")};
  return card.view_format();
}

Default<int64_t> default_batch_size(int64_t images) {
  if (images >= kPapersBatchSize) return {kPapersBatchSize, "the papers' usual one"};
  const int64_t quarter = std::bit_floor<uint64_t>(images / 4);
  return {std::max(quarter, std::clamp<int64_t>(images, 2, 8)),
          fmt::format("a power of two within a quarter of the {} images, or up to 8", images)};
}

int64_t read_batch_size(Options& root, int64_t images, bool continues) {
  const int64_t size =
      root.integer("batch_size", {2, 1 << 24},
                   continues ? continuation_batch_size(images) : default_batch_size(images));
  if (size > images) {
    root.refuse("batch_size", fmt::format("the dataset has only {} images. Lower it, as in -o "
                                          "batch_size={}, or add images",
                                          images, std::max<int64_t>(2, images)));
  }
  return size;
}

/// Reads the length of the run and its batch size. Returns the facts to which the method fits its
/// own `auto` values.
RunFacts read_length(Options& root, const Setting& given, const Circumstances& circumstances,
                     Recipe& recipe) {
  const bool continues = is_continuation(given);
  // A command that takes no steps is checked against the defaults, which suit every recipe.
  const int64_t images = circumstances.takes_steps ? circumstances.images : Circumstances{}.images;
  const int64_t classes =
      circumstances.takes_steps ? circumstances.classes : Circumstances{}.classes;
  const int64_t batch_size = read_batch_size(root, images, continues);
  const int64_t epochs = root.integer(
      "epochs", kCount,
      continues ? continuation_epochs(images / batch_size, given) : Default<int64_t>{200});
  const auto max_steps = root.optional_integer(root.layout_key("max_steps"), kNonNegative);
  recipe.clock = {epochs, images / batch_size};
  const int64_t total_steps = recipe.clock.total_steps();
  recipe.end_step = std::min(max_steps.value_or(total_steps), total_steps);
  return {.images = images,
          .batch_size = batch_size,
          .total_steps = total_steps,
          .features = recipe.training.backbone.feature_count(),
          .steps_per_epoch = recipe.clock.steps_per_epoch,
          .classes = classes,
          .input = recipe.training.backbone.input(),
          .open_teacher = circumstances.takes_steps ? circumstances.open_teacher : nullptr,
          .tokens = recipe.training.backbone.architecture().token_layout()};
}

/// Only a classifier can be trained on a backbone that is wholly frozen.
void check_backbone_is_trained(Options& root, const TrainingSettings& training) {
  if (training.backbone.has_trainable_weights() || training.method->classes() > 0) return;
  root.section("backbone")
      .refuse(training.backbone.architecture().freezing_key(),
              "that leaves this method no part of the backbone to train. Lower it, or use "
              "method: supervised");
}

LabelSettings read_labels(Options data, const Recipe& recipe) {
  if (recipe.training.method->classes() == 0 || names_synthetic_data(recipe.data.train)) {
    for (const char* key : {"holdout", "group_column", "label_share", "balance_classes"})
      data.unused(key, "no labels are trained on");
    return {};
  }
  Default<double> holdout{0.2, "there is no data.val to score the classifier on"};
  if (!recipe.data.val.empty()) holdout = {0, "there is a data.val"};
  if (recipe.data.decoding.version == 1) holdout = {0, "as when the run began"};
  const LabelSettings labels{.holdout = data.number("holdout", {0, 0.9}, holdout),
                             .group_column = data.text("group_column"),
                             .share = data.number("label_share", {0, 1, true}, {1}),
                             .are_balanced = data.flag("balance_classes", {false})};
  if (labels.holdout > 0 && !recipe.data.val.empty())
    data.remark("holdout", "data.val is scored instead, so those images are not used at all");
  if (labels.holdout == 0 && !labels.group_column.empty())
    data.remark("group_column",
                "it applies only to data.holdout. Keep the groups of data.val apart yourself");
  return labels;
}

LocalCrops read_local_crops(Options options, Size full, const Backbone& backbone,
                            bool are_allowed) {
  LocalCrops local{.count = options.integer("count", {0, 64}, {0})};
  if (local.count == 0) {
    for (const char* key : {"size", "scale"}) options.unused(key, "there are no local crops");
    return local;
  }
  if (!are_allowed) options.refuse("count", "this method takes only two views. Use 0");
  const auto [smallest, patch] = backbone.architecture().image_sizes();
  const int64_t side = (std::min(full.height, full.width) * 96 / 224 + patch / 2) / patch * patch;
  local.size = read_size(options, "size",
                         {static_cast<int>(std::max(side, smallest)),
                          patch > 1 ? "as 96 is to 224, in whole patches" : "as 96 is to 224"});
  if (std::min(local.size.height, local.size.width) < smallest)
    options.refuse("size", fmt::format("this backbone needs at least {} pixels", smallest));
  warn_of_partial_patches(options, "size", local.size, backbone);
  local.area =
      read_interval(options, "scale", {.low = 0, .high = 1, .excludes_low = true}, {0.05, 0.14});
  return local;
}

/// Reads how the training views are made: the local crops, and the list of transforms.
void read_views(Options data, const ViewFormat& format, const Circumstances& circumstances,
                Recipe& recipe) {
  const bool allows_local =
      !circumstances.takes_steps || recipe.training.method->takes_local_views();
  const LocalCrops local = read_local_crops(data.section("local_crops"), format.size,
                                            recipe.training.backbone, allows_local);
  recipe.training.local_views = {local.count, local.size.height, local.size.width};
  recipe.data.augment = TransformList(data, "augment", {}, format, local);
}

/// Divides the batch into batch-norm groups, which are the units that micro-batches are made of.
Groups read_groups(Options& root, int64_t batch, const Method& method, const Backbone& backbone) {
  if (!backbone.has_batch_norm()) {
    root.unused("bn_group_size", "the backbone has no batch-norm");
    return {.images = batch, .count = batch};
  }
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
  const Groups groups{.images = batch, .count = ceil_div(batch, size)};
  if (groups.size(groups.count - 1) == 1 && backbone.final_size() == 1) {
    root.refuse("bn_group_size",
                "that leaves batch-norm a group with a single value, since the last feature map is "
                "1x1. Raise it, batch_size or data.image_size");
  }
  return groups;
}

/// Reads the rest of what decides the result of a run: its length, method, starting weights, views,
/// optimiser, seed and precision. The device is read here too, since the precision depends on it.
void read_training(Options& root, const Setting& given, const ViewFormat& format,
                   const Circumstances& circumstances, Recipe& recipe) {
  TrainingSettings& training = recipe.training;
  const RunFacts facts = read_length(root, given, circumstances, recipe);
  training.method = read_method(root.section("method"), facts);
  check_backbone_is_trained(root, training);
  check_teacher_range(root, *training.method, format.pixels);
  recipe.start = read_start(root, training.backbone);
  recipe.data.labels = read_labels(root.section("data"), recipe);
  read_views(root.section("data"), format, circumstances, recipe);
  training.batch = read_groups(root, facts.batch_size, *training.method, training.backbone);
  training.optimizer = read_optimizer(root.section("optimizer"), facts.batch_size, recipe.clock);
  training.rate = read_schedule(root.section("schedule"), training.optimizer.rate, recipe.clock);
  read_continuation(root, given, recipe.clock, training);
  training.seed = recipe.seed = root.integer("seed", kNonNegative, {0});
  recipe.device = read_device(root, given, circumstances.fast_bf16, circumstances.find_gpus);
  training.precision = recipe.device.precision;
  training.scales_loss = recipe.device.scales_loss;
}

/// Returns the cache's budget in bytes, or 0 if the cache is off. The default budget is an eighth
/// of the memory, which is half of what `micro_batch_size: auto` leaves free.
size_t read_cache(Options& data, const Circumstances& circumstances) {
  const double tenths_of_gb = std::floor(static_cast<double>(circumstances.host_memory) / 8e8);
  const double budget = 1e9 * data.number(data.layout_key("cache_gb"), {0, 1e6},
                                          {tenths_of_gb / 10, "an eighth of this rank's memory"});
  const double needed = circumstances.pixels.mean_bytes * static_cast<double>(circumstances.images);
  const std::string reason = needed == 0 ? "the images need no decoding"
                                         : fmt::format("decoded, the images take about {}",
                                                       format_bytes(static_cast<size_t>(needed)));
  const bool is_on = data.flag(data.layout_key("cache"), {needed > 0 && needed <= budget, reason});
  return is_on ? static_cast<size_t>(budget) : 0;
}

/// Decides whether the device or the loader does the colour augmentation that ends `data.augment`.
void read_color_placement(Options& data, Recipe& recipe) {
  const std::vector<op::ColorAugment>& movable = recipe.data.augment.color_augments();
  const bool has_gpu = !recipe.device.gpus.empty();
  const char* reason = movable.empty() ? "data.augment ends in no such work on RGB bytes"
                       : has_gpu       ? "a GPU would wait for the loader"
                                       : "there is no GPU";
  if (data.flag(data.layout_key("color_on_device"), {!movable.empty() && has_gpu, reason}))
    recipe.training.color_augments = movable;
}

/// Reads the keys of `data` that say how images are loaded, and leave the views as they are.
void read_loading(Options data, const Circumstances& circumstances, Recipe& recipe) {
  DataSettings& settings = recipe.data;
  settings.loader_threads = static_cast<int>(
      data.integer(data.layout_key("threads"), {1, 1024},
                   {default_loader_threads(circumstances.cores), "one a core, at most 16"}));
  settings.cache_bytes = read_cache(data, circumstances);
  // Version 1 of the reader goes on until half of the images have proved unreadable.
  const bool is_first_reader = settings.decoding.version == 1;
  settings.unreadable_share =
      data.number(data.layout_key("max_unreadable"), kFraction,
                  {is_first_reader ? 0.5 : usual_unreadable_share(circumstances.images),
                   "a small share of the images"});
  settings.limits_unreadable = data.is_set("max_unreadable") || is_first_reader;
  read_color_placement(data, recipe);
}

/// Returns nothing for `auto`, which leaves the choice to memory fitting.
std::optional<Recompute> read_recompute(Options& root) {
  const std::vector<std::string> names{"none", "norms", "blocks"};  // in the enumeration's order
  const std::string name = root.choice(root.layout_key("recompute"), names,
                                       {"none", "norms where activations take much memory"});
  if (!root.is_set("recompute")) return std::nullopt;
  return static_cast<Recompute>(std::ranges::find(names, name) - names.begin());
}

LayoutSettings read_layout(Options& root, const Backbone& backbone, const std::string& method) {
  LayoutSettings layout;
  layout.micro_batch_size =
      root.integer(root.layout_key("micro_batch_size"), kCount,
                   {0, "the most that fit the memory, in whole groups of any batch-norm"});
  layout.memory_limit =
      static_cast<size_t>(1e9 * root.number(root.layout_key("memory_limit_gb"),
                                            {.low = 0, .high = 1e6, .excludes_low = true},
                                            {0, "this rank's share of the device"}));
  layout.recompute = read_recompute(root);
  Options parallel = root.section(root.layout_key("parallel"));
  layout.parallel = read_parallelism(parallel, backbone, method);
  // A parameter server holds the optimiser itself, which leaves the ranks nothing to shard.
  layout.shards_optimizer =
      parallel.flag("shard_optimizer", {false}) && layout.parallel.servers == 0;
  layout.timeout = parallel.number("timeout_s", kPositive, {600});
  return layout;
}

/// Reads `validate_every`, which counts epochs, and returns the interval in steps.
int64_t read_validation_steps(Options& root, const Recipe& recipe) {
  const std::string_view key = root.layout_key("validate_every");
  if (!recipe.data.has_validation()) {
    root.unused(key, "there is no data.val");
    return 0;
  }
  const double epochs = root.number(
      key, {0, 1e9},
      recipe.training.method->classes() > 0
          ? Default<double>{1, "epoch"}
          : Default<double>{static_cast<double>(ceil_div<int64_t>(recipe.clock.epochs, 10)),
                            "epochs: a tenth of the run"});
  return epochs == 0 ? 0 : std::max<int64_t>(1, recipe.clock.steps_in(epochs));
}

OutputSettings read_output(Options& root, const Recipe& recipe, const std::string& method) {
  OutputSettings output;
  output.log_every = root.integer(root.layout_key("log_every"), kCount, {10});
  output.checkpoint_every = root.integer(root.layout_key("checkpoint_every"), {0, 1e9},
                                         {0, "after each epoch, and every 30 minutes"});
  output.kept_checkpoints = root.integer(root.layout_key("keep_checkpoints"), kCount, {3});
  output.reports = root.flag(root.layout_key("report"), {true});
  output.validate_every = read_validation_steps(root, recipe);
  output.folder = root.text(root.layout_key("output_dir"), [&](const std::string& path) {
    return path.empty() ? "runs/" + method : path;
  });
  return output;
}

/// Moves the record of the reading into the recipe. Each layout key that was decided here is saved
/// as `auto`, so that the next machine decides it again.
void keep_resolution(Resolution resolution, Recipe& recipe) {
  recipe.resolved = std::move(resolution.settings);
  recipe.decisions = std::move(resolution.decisions);
  recipe.layout_keys = std::move(resolution.layout_keys);
  for (const Decision& decision : recipe.decisions) {
    if (recipe.layout_keys.contains(decision.key))
      apply(text_override(decision.key, "auto", ""), recipe.resolved);
  }
}

}  // namespace

Setting with_fitting_defaults(const Setting& composed, std::vector<Decision>& decisions) {
  // A continuation gives its own reason for its optimiser.
  if (std::vector<Decision> ignored; is_continuation(composed))
    return with_continuation_defaults(with_backbone_defaults(composed, ignored), decisions);
  return with_backbone_defaults(composed, decisions);
}

Recipe read_recipe(const Setting& composed, const Circumstances& circumstances) {
  Resolution resolution;
  const Setting given = with_fitting_defaults(composed, resolution.decisions);
  Options root(given, resolution);
  // Asking for these sections first puts them at the top of config.yaml, in this order.
  for (const char* key : {"method", "backbone", "data", "optimizer", "schedule"}) root.section(key);

  Recipe recipe;
  const ViewFormat format = read_inputs(root, given, circumstances, recipe);
  read_training(root, given, format, circumstances, recipe);
  read_loading(root.section("data"), circumstances, recipe);
  const std::string method = resolution.settings.find("method.name")->value;
  recipe.layout = read_layout(root, recipe.training.backbone, method);
  recipe.output = read_output(root, recipe, method);

  reject_unknown_keys(given, resolution.settings);
  if (recipe.data.train.empty())
    reject("the recipe names no data. Set data.train in it, or pass --data PATH.");
  keep_resolution(std::move(resolution), recipe);
  return recipe;
}

}  // namespace passl
