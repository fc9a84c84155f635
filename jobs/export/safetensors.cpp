// Exports a backbone.safetensors, and beside it the config.json with which timm loads that file.

#include <filesystem>

#include <fmt/core.h>

#include "core/support/files.h"
#include "jobs/export/formats.h"
#include "jobs/output/console.h"
#include "jobs/output/json.h"
#include "models/backbones/vit.h"

namespace passl {
namespace {

constexpr int kTimmConfigVersion = 1;

Json timm_config(const ExportedModel& exported, const std::string& weights_name) {
  const ExportSource& source = exported.source;
  const int64_t classes = exported.classifier ? exported.classifier->head.classes() : 0;
  const Backbone& backbone = source.backbone();
  const InputFormat& input = backbone.input();
  const TimmModel model = backbone.architecture().timm_model();
  const OnnxPreprocessing how = source.resize_and_crop().value_or(OnnxPreprocessing{});
  const auto resized = static_cast<double>(how.resize ? how.resize->at(0) : input.height);

  Json data{{"input_size", {input.channels(), input.height, input.width}},
            {"interpolation", how.is_bicubic ? "bicubic" : "bilinear"},
            // timm floors size / crop_pct, which must not fall just short of a whole number.
            {"crop_pct", static_cast<double>(input.height) / (resized + 1e-9)},
            {"crop_mode", how.stretches ? "squash" : "center"},
            {"mean", input.normalization.mean},
            {"std", input.normalization.deviation},
            {"num_classes", classes},
            {"classifier", model.classifier}};
  // Given this key, some versions of timm assume that the weights are for RGB, and adapt them to
  // the number of channels.
  if (input.channels() == kImageChannels) data["first_conv"] = model.first_conv;
  if (exported.classifier) data["label_names"] = exported.classifier->class_names;
  Json arguments{{"in_chans", input.channels()}};
  for (const auto& [key, value] : model.arguments) arguments[key] = Json::parse(value);
  return {{"architecture", model.architecture.empty() ? backbone.name() : model.architecture},
          {"num_classes", classes},
          {"num_features", backbone.feature_count()},
          {"model_args", arguments},
          {"pretrained_cfg", data},
          {"passl", {{"format_version", kTimmConfigVersion}, {"weights", weights_name}}}};
}

/// Returns why timm cannot run this backbone at its image size, or nothing if it can.
std::string obstacle_for_timm(const Backbone& backbone) {
  const InputFormat& input = backbone.input();
  const int64_t patch = backbone.architecture().image_sizes().multiple;
  if (vit_config(backbone) != nullptr && (input.height % patch != 0 || input.width % patch != 0)) {
    return fmt::format(
        "timm's ViTs take only whole patches, and {}x{} pixels are no multiple of {}. Choose "
        "another --image-size",
        input.height, input.width, patch);
  }
  return backbone.architecture().timm_model().obstacle;
}

/// Warns of each way in which timm's features will differ from ours.
void warn_of_differences_in_timm(const ExportSource& source) {
  const std::string caveat = source.backbone().architecture().timm_model().caveat;
  if (!caveat.empty())
    console::warn(fmt::format("timm's features will differ slightly, because {}", caveat));
  const OnnxPreprocessing how = source.resize_and_crop().value_or(OnnxPreprocessing{});
  const InputFormat& input = source.backbone().input();
  if (!how.resize) {
    console::warn(
        "timm's transform resizes and then crops, which this checkpoint's data.preprocess does "
        "not");
  } else if (how.crop_rounds_down &&
             !(how.stretches && *how.resize == std::array{input.height, input.width})) {
    console::warn(
        "timm's centre crop lies one pixel further down or right in some images, because this "
        "model's center_crop has rounding: down");
  }
}

/// Returns the name of the weights that we wrote this config for, or nothing if it is not ours.
std::optional<std::string> weights_named_in(const std::filesystem::path& config) {
  if (!is_there(config)) return std::nullopt;
  const Setting content = parse_json(read_file(config));
  const Setting* weights = content.find("passl.weights");
  return weights != nullptr ? std::optional(weights->value) : std::nullopt;
}

}  // namespace

void export_safetensors(const ExportedModel& exported, const ExportRequest& /*request*/,
                        ExportSummary& summary) {
  const ExportSource& source = exported.source;
  const std::filesystem::path weights = summary.output;
  const std::filesystem::path folder = weights.parent_path();
  const std::filesystem::path config = folder / "config.json";

  // A config may be replaced only if we wrote it, for these weights or for ones that are gone.
  const std::optional<std::string> owner = weights_named_in(config);
  const bool describes_output = owner == weights.filename().string();
  const bool is_free =
      !is_there(config) || describes_output || (owner && !is_there(folder / *owner));
  std::string obstacle = obstacle_for_timm(source.backbone());
  if (obstacle.empty() && !is_free)
    obstacle = fmt::format("{} belongs to another model. Export into a folder of its own",
                           config.string());

  source.save(weights, exported.classifier);
  if (!obstacle.empty()) {
    console::warn(fmt::format("there is no config for timm, because {}", obstacle));
    if (describes_output) std::filesystem::remove(config);  // its weights have just been replaced
    return;
  }
  write_atomically(config, json_line(timm_config(exported, weights.filename().string())) + "\n");
  summary.config = config;
  warn_of_differences_in_timm(source);
  summary.advice = fmt::format("timm.create_model({}, pretrained=True)",
                               json_line("local-dir:" + folder.string()));
}

}  // namespace passl
