#include "weights/public/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "core/support/error.h"
#include "core/support/text.h"
#include "weights/public/config_file.h"

namespace passl {
namespace {

// Pillow's numbers for its filters.
constexpr int64_t kPillowBilinear = 2;
constexpr int64_t kPillowBicubic = 3;
/// From this size on, ConvNeXt's processor stretches the image instead of cropping it.
constexpr int64_t kConvNeXtStretchesFrom = 384;

/// The defaults of one of transformers' image processors.
struct ImageProcessor {
  std::string_view name;  // the class, without "ImageProcessor" or the older "FeatureExtractor"
  int64_t size = 224;
  bool stretches = false;  // whether a single number for `size` means both sides
  bool crops = false;
  int64_t resample = kPillowBicubic;
  bool is_float = false;
  std::array<double, 3> mean{0.5, 0.5, 0.5};
  std::array<double, 3> deviation{0.5, 0.5, 0.5};
};

constexpr std::array kClipMean{0.48145466, 0.4578275, 0.40821073};
constexpr std::array kClipDeviation{0.26862954, 0.26130258, 0.27577711};

constexpr auto kImageProcessors = std::to_array<ImageProcessor>({
    {.name = "ViT", .stretches = true, .resample = kPillowBilinear},
    {.name = "ConvNext", .size = kConvNeXtStretchesFrom},
    {.name = "Bit", .crops = true, .mean = kClipMean, .deviation = kClipDeviation},
    {.name = "CLIP", .crops = true, .mean = kClipMean, .deviation = kClipDeviation},
    {.name = "DINOv3ViT",
     .stretches = true,
     .resample = kPillowBilinear,
     .is_float = true,
     .mean = {0.485, 0.456, 0.406},
     .deviation = {0.229, 0.224, 0.225}},
});

const ImageProcessor& image_processor_named(std::string_view name) {
  const auto* found = std::ranges::find(kImageProcessors, name, &ImageProcessor::name);
  require(found != kImageProcessors.end(), "there is no image processor named {}", name);
  return *found;
}

const ImageProcessor& image_processor_of(const ConfigFile& config, std::string_view usual) {
  const char* key =
      config.has("image_processor_type") ? "image_processor_type" : "feature_extractor_type";
  if (!config.has(key)) return image_processor_named(usual);
  const std::string type = config.text(key);
  for (const ImageProcessor& processor : kImageProcessors) {
    for (const char* ending :
         {"ImageProcessor", "ImageProcessorFast", "ImageProcessorPil", "FeatureExtractor"}) {
      if (type == std::string(processor.name) + ending) return processor;
    }
  }
  config.refuse(key, "the image processors that are supported are those of " +
                         join(names_in(kImageProcessors)));
}

void refuse_other_steps(const ConfigFile& config) {
  constexpr std::array<std::string_view, 5> kSteps{"do_resize", "do_center_crop", "do_rescale",
                                                   "do_normalize", "do_convert_rgb"};
  for (const std::string& key : config.keys()) {
    if (key.starts_with("do_") && std::ranges::count(kSteps, key) == 0) config.expect(key, false);
  }
  config.expect("do_resize", true);
  config.expect("do_rescale", true);
  config.expect("use_square_size", false);
  if (config.has("auto_map")) config.refuse("auto_map", "a model's own code is never run");
  if (std::abs(config.number("rescale_factor", 1.0 / 255) * 255 - 1) > 1e-6)
    config.refuse("rescale_factor", "only 1/255 is supported");
}

/// One of a processor's sizes, which is either a height and a width or the shorter side alone.
struct ProcessorSize {
  std::array<int64_t, 2> sides;
  bool has_both;
};

ProcessorSize read_processor_size(const ConfigFile& config, const char* key, int64_t fallback,
                                  bool number_means_both) {
  ProcessorSize size{};
  if (config.value(key).is_object()) {
    const ConfigFile sides = config.section(key);
    const int64_t shorter = sides.integer("shortest_edge", 0);
    size = {{sides.integer("height", shorter), sides.integer("width", shorter)}, shorter == 0};
    if (sides.keys().size() != (size.has_both ? 2U : 1U)) size.sides = {};
  } else {
    const std::vector<int64_t> sides = config.integers(key, {fallback, fallback});
    size = {{sides[0], sides[1]}, number_means_both || config.value(key).is_array()};
  }
  if (std::ranges::min(size.sides) == 0)
    config.refuse(key, "only a height with a width, or shortest_edge alone, is supported");
  return size;
}

double read_crop_ratio(const ConfigFile& config) {
  const double ratio = config.number("crop_pct", Preprocessing().crop_ratio);
  if (ratio < 0.1 || ratio > 1) config.refuse("crop_pct", "only 0.1 to 1 is supported");
  return ratio;
}

/// Sets `resized` from `size` and `crop_ratio`.
void apply_crop_ratio(Preprocessing& steps) {
  for (size_t axis = 0; axis < 2; ++axis) {
    steps.resized.at(axis) =
        static_cast<int64_t>(static_cast<double>(steps.size.at(axis)) / steps.crop_ratio);
  }
}

nlohmann::json side_or_pair(const std::array<int64_t, 2>& sides) {
  return sides[0] == sides[1] ? nlohmann::json(sides[0]) : nlohmann::json(sides);
}

}  // namespace

void Preprocessing::set_image_size(int64_t side) {
  const int64_t own = std::ranges::min(size);
  for (size_t axis = 0; axis < 2; ++axis) {
    size.at(axis) = size.at(axis) * side / own;
    resized.at(axis) = resized.at(axis) * side / own;
  }
  if (crop_ratio > 0) apply_crop_ratio(*this);
}

std::string Preprocessing::to_json() const {
  const nlohmann::json resize{{"name", stretches ? "stretch" : "resize"},
                              {"size", side_or_pair(resized)},
                              {"interpolation", is_bicubic ? "bicubic" : "bilinear"}};
  nlohmann::json crop{{"name", "center_crop"}};
  const bool has_margin = !stretches || resized != size;
  if (crop_rounds_down && has_margin) crop["rounding"] = "down";
  return nlohmann::json{{"channels", mean.size()},
                        {"image_size", side_or_pair(size)},
                        {"mean", mean},
                        {"std", deviation},
                        {"depth", is_float ? "float" : "8"},
                        {"alpha", "drop"},  // as Pillow's conversion to RGB does
                        {"preprocess", nlohmann::json::array({resize, crop})}}
      .dump();
}

std::string Preprocessing::words() const {
  return fmt::format("a {} resize of {} to {}, a centre crop of {}, mean {} and deviation {}",
                     is_bicubic ? "bicubic" : "bilinear",
                     stretches ? "both sides" : "the shorter side", side_or_pair(resized).dump(),
                     side_or_pair(size).dump(), nlohmann::json(mean).dump(),
                     nlohmann::json(deviation).dump());
}

Preprocessing read_timm_preprocessing(const ConfigFile& config, const ConfigFile& arguments) {
  Preprocessing steps;
  std::vector<int64_t> sides = config.integers("input_size", {3, 224, 224});
  sides.erase(sides.begin());  // the tensors show the channels
  if (config.flag("fixed_input_size", false) && !arguments.flag("dynamic_img_size", false))
    sides = arguments.integers("img_size", sides);
  if (std::ranges::min(sides) == 0) config.refuse("input_size", "no size may be 0");
  steps.size = {sides[0], sides[1]};
  steps.crop_ratio = read_crop_ratio(config);
  apply_crop_ratio(steps);

  steps.stretches = config.text("crop_mode") == "squash";
  if (!steps.stretches && config.text("crop_mode", "center") != "center")
    config.refuse("crop_mode", "only center and squash are supported");
  // timm then rounds the resized image's sides in another way.
  if (!steps.stretches && sides[0] != sides[1])
    config.refuse("input_size", "only a square is supported, unless crop_mode is squash");

  const std::string interpolation = config.text("interpolation", "bicubic");
  steps.is_bicubic = interpolation == "bicubic";
  if (!steps.is_bicubic && interpolation != "bilinear")
    config.refuse("interpolation", "only bilinear and bicubic are supported");
  steps.mean = config.numbers("mean", steps.mean);
  steps.deviation = config.numbers("std", steps.deviation);
  return steps;
}

Preprocessing image_processor_defaults(std::string_view name) {
  const ImageProcessor& processor = image_processor_named(name);
  return {.size = {processor.size, processor.size},
          .resized = {processor.size, processor.size},
          .crop_ratio = 0,
          .stretches = !processor.crops,
          .is_bicubic = processor.resample == kPillowBicubic,
          .crop_rounds_down = true,
          .is_float = processor.is_float,
          .mean = {processor.mean.begin(), processor.mean.end()},
          .deviation = {processor.deviation.begin(), processor.deviation.end()}};
}

Preprocessing read_image_processor(const ConfigFile& config, std::string_view usual) {
  const ImageProcessor& processor = image_processor_of(config, usual);
  refuse_other_steps(config);
  Preprocessing steps = image_processor_defaults(processor.name);

  const ProcessorSize size = read_processor_size(
      config, "size", processor.size, config.flag("default_to_square", processor.stretches));
  steps.size = steps.resized = size.sides;
  steps.stretches = size.has_both;
  if (processor.name == "ConvNext") {
    if (size.has_both) config.refuse("size", "this processor takes only shortest_edge");
    config.expect("do_center_crop", false);
    steps.stretches = size.sides[0] >= kConvNeXtStretchesFrom;
    steps.crop_ratio = steps.stretches ? 1 : read_crop_ratio(config);
    apply_crop_ratio(steps);
  } else if (config.flag("do_center_crop", processor.crops)) {
    steps.size = read_processor_size(config, "crop_size", processor.size, true).sides;
    if (steps.size[0] > steps.resized[0] || steps.size[1] > steps.resized[1])
      config.refuse("crop_size", "a crop that is larger than the resized image is not supported");
  } else if (!size.has_both) {
    config.refuse("do_center_crop", "every image must come out at the same size");
  }

  const int64_t resample = config.integer("resample", processor.resample);
  steps.is_bicubic = resample == kPillowBicubic;
  if (!steps.is_bicubic && resample != kPillowBilinear)
    config.refuse("resample", "only 2 (bilinear) and 3 (bicubic) are supported");
  const bool normalizes = config.flag("do_normalize", true);
  steps.mean = normalizes ? config.numbers("image_mean", steps.mean) : std::vector{0.0};
  steps.deviation = normalizes ? config.numbers("image_std", steps.deviation) : std::vector{1.0};
  return steps;
}

}  // namespace passl
