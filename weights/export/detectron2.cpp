#include "weights/export/detectron2.h"

#include <utility>

#include "core/support/error.h"
#include "core/support/text.h"
#include "models/backbones/resnet.h"
#include "weights/export/pickles.h"

namespace passl {
namespace {

const ResNetConfig& resnet_for_detectron2(const Backbone& backbone) {
  const ResNetConfig* config = resnet_config(backbone);
  if (config == nullptr) {
    reject(
        "--format detectron2 takes only a ResNet, but this backbone is {}. Use onnx or "
        "safetensors.",
        backbone.name());
  }
  return *config;
}

/// Detectron2 numbers the stages from 2, and keeps each batch-norm inside its convolution.
std::string detectron2_name(std::string name) {
  for (int i = 1; i <= 3; ++i)
    name = replace_first(std::move(name), fmt::format("bn{}", i), fmt::format("conv{}.norm", i));
  name = replace_first(std::move(name), "downsample.0", "shortcut");
  name = replace_first(std::move(name), "downsample.1", "shortcut.norm");
  if (!name.starts_with("layer")) return fmt::format("stem.{}", name);
  return fmt::format("res{}{}", name[5] - '0' + 1, name.substr(6));
}

}  // namespace

void write_detectron2(const std::filesystem::path& path, const Backbone& backbone,
                      const std::vector<TensorToWrite>& tensors) {
  resnet_for_detectron2(backbone);
  PickleWriter pickle(path);
  pickle.begin_dict();
  pickle.text("model");
  pickle.arrays(tensors, detectron2_name);
  pickle.text("__author__");  // without this key, Detectron2 takes the file for one of Caffe2's
  pickle.text("passl");
  pickle.text("matching_heuristics");  // lets Detectron2 find the backbone under any prefix
  pickle.flag(true);
  pickle.text("format_version");
  pickle.integer(1);
  pickle.end_dict();
  pickle.commit();
}

std::string detectron2_settings(const Backbone& backbone, const std::string& quoted_path) {
  const ResNetConfig& resnet = resnet_for_detectron2(backbone);
  const InputFormat& input = backbone.input();
  // Detectron2 normalises the pixels as they are, so for bytes it needs values from 0 to 255.
  const auto scaled = [&](const std::vector<double>& values) {
    std::vector<std::string> words;
    words.reserve(values.size());
    for (const double value : values)
      words.push_back(fmt::format("{:g}", value * (input.takes_floats ? 1 : 255)));
    return join(words);
  };
  const int64_t first_stage_channels =
      backbone.feature_count() / 8;  // three later stages double it
  return fmt::format(
      "INPUT: {{FORMAT: RGB}}\nMODEL:\n  WEIGHTS: {}\n  PIXEL_MEAN: [{}]\n  PIXEL_STD: [{}]\n"
      "  RESNETS: {{DEPTH: {}, STRIDE_IN_1X1: false, STEM_OUT_CHANNELS: {}, WIDTH_PER_GROUP: {}, "
      "RES2_OUT_CHANNELS: {}}}",
      quoted_path, scaled(input.normalization.mean), scaled(input.normalization.deviation),
      resnet.depth, resnet.width, resnet.width, first_stage_channels);
}

std::string detectron2_warning(const Backbone& backbone) {
  if (resnet_for_detectron2(backbone).stem == ResNetStem::imagenet) return "";
  return "Detectron2's ResNet has the imagenet stem, and this one has not";
}

}  // namespace passl
