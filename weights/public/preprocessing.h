// How a public model's publisher prepares an image for it: a resize, a centre crop and a
// normalisation. It is read from timm's pretrained_cfg or from transformers' image processor.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

class ConfigFile;

/// The defaults are ImageNet's usual evaluation.
struct Preprocessing {
  std::array<int64_t, 2> size{224, 224};     // the height and width of the model's input
  std::array<int64_t, 2> resized{256, 256};  // what an image is resized to before the crop
  /// If this is not 0, the publisher finds `resized` by dividing `size` by it and rounding down.
  double crop_ratio = 0.875;
  /// Whether both sides are resized to `resized`. Otherwise the image keeps its shape.
  bool stretches = false;
  bool is_bicubic = true;
  /// Whether an odd margin's half is rounded down, as in transformers. torchvision rounds to even.
  bool crop_rounds_down = false;
  /// Whether pixels become floats before they are resized, so that they are never rounded to bytes.
  bool is_float = false;
  std::vector<double> mean{0.485, 0.456, 0.406};
  std::vector<double> deviation{0.229, 0.224, 0.225};

  /// Makes the input's shorter side `side`, and keeps the share of the image that is cropped.
  void set_image_size(int64_t side);

  /// Returns the `data` section of a model card, as JSON text.
  std::string to_json() const;
  /// Returns a phrase that tells the user what is done.
  std::string words() const;
};

/// Reads timm's pretrained_cfg. `arguments` is its model_args, which may replace the size.
Preprocessing read_timm_preprocessing(const ConfigFile& config, const ConfigFile& arguments);

/// Reads the settings of one of transformers' image processors. `usual` is the class, such as
/// "ViT", that applies if the file names none.
Preprocessing read_image_processor(const ConfigFile& config, std::string_view usual);

/// Returns what a processor of that class does if no file gives it settings.
Preprocessing image_processor_defaults(std::string_view name);

}  // namespace passl
