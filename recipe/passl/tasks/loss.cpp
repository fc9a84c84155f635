// Translates a classifier's section `Loss`, and the `batch_transform` that mixes its images.

#include <map>

#include "recipe/passl/tasks/sections.h"

namespace passl::tasks {
namespace {

struct Mixing {
  std::map<std::string, double> alphas{{"Mixup", 0}, {"Cutmix", 0}};
  std::optional<double> smoothing{};

  void read(Options item, const std::string& name) {
    alphas[name] = item.number("alpha", kPositive, {name == "Mixup" ? 1 : 0.2});
    item.optional_integer("class_num", kCount);  // the model has it too
    const double own = item.number("epsilon", kFraction, {0});
    if (smoothing.value_or(own) != own)
      item.refuse("epsilon", "both ways of mixing must smooth the labels alike");
    smoothing = own;
  }
};

Mixing read_mixing(Options dataset) {
  Mixing mixing;
  std::vector<Options> list = dataset.sections("batch_transform", {Setting{Setting::list}});
  if (list.empty()) return mixing;
  if (list.size() > 1)
    dataset.refuse("batch_transform", "an image is mixed once. Use one TransformOpSampler");
  const std::string name = list[0].choice("name", {"TransformOpSampler", "Mixup", "Cutmix"}, {""});
  Options item = list[0].section(name);
  if (name != "TransformOpSampler") {
    mixing.read(item, name);
    return mixing;
  }
  const double share = item.is_set("Mixup") && item.is_set("Cutmix") ? 0.5 : 1;
  for (const char* way : {"Mixup", "Cutmix"}) {
    const bool is_used = item.is_set(way);
    Options section = item.section(way);
    if (!is_used) continue;
    if (section.number("prob", kFraction, {0}) != share)
      section.refuse("prob", fmt::format("every image is mixed, at even odds. Use {}", share));
    mixing.read(section, way);
  }
  return mixing;
}

/// Returns the label smoothing of the one loss in the list `key`.
double read_smoothing(Options& losses, const char* key) {
  std::vector<Options> list = losses.sections(key, {Setting{Setting::list}});
  if (list.empty()) return 0;
  if (list.size() > 1) losses.refuse(key, "a classifier has one loss. Use CELoss alone");
  Options loss = list[0].section(list[0].choice("name", {"CELoss"}, {""}));
  if (loss.number("weight", kPositive, {1}) != 1)
    loss.refuse("weight", "the only loss has no weight. Use 1, and change the rate");
  return loss.number("epsilon", kFraction, {0});
}

}  // namespace

void translate_loss(Options& root, Translation& out) {
  if (!is_classifier(out)) return root.unused("Loss", "the model has its own loss");
  Options losses = root.section("Loss");
  const double smoothing = read_smoothing(losses, "Train");
  read_smoothing(losses, "Eval");  // validation is scored by its accuracy
  const Mixing mixing = read_mixing(root.section("DataLoader").section("Train").section("dataset"));
  // Labels that have been smoothed as they were mixed are smoothed again by the loss.
  const double before = mixing.smoothing.value_or(0);
  out.set("method.label_smoothing", "{}", before + smoothing - before * smoothing);
  if (mixing.smoothing || out.model.vit_depth > 0)  // whose own defaults may mix
    out.set("method", "{{mixup: {}, cutmix: {}}}", mixing.alphas.at("Mixup"),
            mixing.alphas.at("Cutmix"));
  if (mixing.smoothing)
    out.add_departure(
        "each image draws how it is mixed, where PASSL draws once for a rank's batch");
}

}  // namespace passl::tasks
