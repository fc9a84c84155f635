#include "recipe/passl/tasks/sections.h"

#include "core/support/files.h"
#include "recipe/passl/dialect.h"
#include "recipe/passl/run_settings.h"

namespace passl::tasks {
namespace {

bool is_capitalised(const std::string& word) {
  return !word.empty() && word[0] >= 'A' && word[0] <= 'Z';
}

/// Every section of this dialect is capitalised, and none of ours is.
bool is_ours(const Override& change) {
  return !is_capitalised(change.path) && change.path != "passl_ranks";
}

/// Turns each item of a list that is like {Resize: keys} into {Resize: keys, name: Resize}.
void name_classes(Setting& setting) {
  for (Setting& item : setting.children) {
    name_classes(item);
    if (setting.kind != Setting::list || item.children.size() != 1) continue;
    const Setting& only = item.children.front();
    if (is_capitalised(only.key))
      item.children.push_back({Setting::text, only.key, "name", only.origin});
  }
}

void translate_starting_weights(Options& global, Translation& out) {
  if (!global.text("checkpoint").empty())
    global.refuse("checkpoint",
                  "PASSL's optimiser state cannot be read. Pass --load FILE.pdparams to take the "
                  "weights, or --resume for a run of ours");
  global.flag("finetune", {false});  // a table of positions is resized whenever it has to be
  std::string path = global.text("pretrained_model");
  if (path.empty() || out.overridden("pretrained") != nullptr || out.overridden("load") != nullptr)
    return;
  // PASSL always adds the suffix. Any other model is taken too, if it exists under the very name.
  const bool is_whole = path.starts_with("hf:") || path.ends_with(".pdparams") ||
                        (is_there(expand_home(path)) && !is_there(expand_home(path + ".pdparams")));
  if (!is_whole) path += ".pdparams";
  out.set_text(is_classifier(out) ? "pretrained" : "load", path);
  if (is_classifier(out))
    out.add_departure("pretrained_model supplies only the backbone. --load takes a classifier too");
}

void translate_global(Options global, Translation& out) {
  translate_run(global, out);
  translate_starting_weights(global, out);
  const std::string task = is_classifier(out) ? "Classification" : "ContrastiveLearning";
  global.text("task_type");  // PASSL goes by the loops alone
  global.choice("train_loop", {task + "TrainingEpochLoop"}, {task + "TrainingEpochLoop"});
  global.choice("validate_loop", {"ClassificationEvaluationLoop"},
                {"ClassificationEvaluationLoop"});
  out.validates = global.flag("eval_during_train", {false});
  out.set("log_every", "{}", global.integer("print_batch_step", kCount, {10}));
  if (const auto steps = global.optional_integer("max_train_step", kCount))
    out.set("max_steps", "{}", *steps);
  ignore_keys(global, {"save_interval", "max_num_latest_checkpoint"},
              "checkpoint_every and keep_checkpoints decide what is saved");
  if (global.flag("use_visualdl", {false}))
    out.add_departure("the run writes TensorBoard's events, and not VisualDL's");
  ignore_keys(global, {"flags", "use_dali"}, "they are Paddle's own");
}

void translate_validation_interval(Options global, Translation& out) {
  const auto interval = static_cast<double>(global.integer("eval_interval", kCount, {1}));
  const bool counts_steps = global.choice("eval_unit", {"epoch", "step"}, {"epoch"}) == "step";
  if (out.validates)
    out.set("validate_every", "{}", counts_steps ? in_epochs(interval, out) : interval);
}

void translate_hardware(Options& root, Translation& out) {
  const bool has_section = root.is_set("FP16");
  Options half = root.section("FP16");
  const bool is_mixed =
      half.choice("level", {"O0", "O1", "O2"}, {has_section ? "O2" : "O0"}) != "O0";
  set_precision(is_mixed, "FP16", out);
  ignore_keys(
      half, {"GradScaler", "fp16_custom_white_list", "fp16_custom_black_list"},
      is_mixed ? "weights stay in fp32, and fp16 finds its own loss scale" : "FP16.level is O0");

  Options strategy = root.section("DistributedStrategy");
  strategy.flag("data_parallel", {true});
  if (strategy.is_set("recompute")) out.set("recompute", "blocks");
  Options recompute = strategy.section("recompute");
  ignore_keys(recompute, {"layerlist_interval", "names"}, "every block is recomputed");
}

void translate_sections(Setting& file, Resolution& resolution, Translation& out) {
  name_classes(file);
  Options root(file, resolution);
  translate_model(root.section("Model"), out);
  translate_global(root.section("Global"), out);
  translate_data(root, out);
  translate_prototype_freezing(root.section("Model"), out);
  translate_validation_interval(root.section("Global"), out);
  translate_loss(root, out);
  translate_optimization(root, out);
  translate_hardware(root, out);
  root.unused("Metric", "a run reports its own scores");
  root.unused("Export", "passl_export writes the exports");
}

}  // namespace

double in_epochs(double steps, const Translation& out) {
  return steps * static_cast<double>(out.scale.published_batch) /
         static_cast<double>(out.scale.images);
}

}  // namespace passl::tasks

namespace passl {

const Dialect& tasks_dialect() {
  static constexpr Dialect kDialect{
      .optimizer_key = "Optimizer",
      .data_keys = {"DataLoader.Train.dataset.root", "DataLoader.Train.dataset.txt_file_name"},
      .is_ours = tasks::is_ours,
      .translate = tasks::translate_sections};
  return kDialect;
}

}  // namespace passl
