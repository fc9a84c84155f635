// Expresses a model's resize, centre crop and normalisation as ONNX operations, for --preprocess.
#pragma once

#include <array>
#include <optional>

#include "models/backbone.h"
#include "weights/export/onnx_graph.h"

namespace passl {

/// What a model does to decoded images before its backbone.
struct OnnxPreprocessing {
  /// Before the centre is cut out, the image is scaled to the smallest size that covers this height
  /// and width, keeping its aspect ratio.
  std::optional<std::array<int64_t, 2>> resize{};
  /// Whether the image is scaled to exactly that height and width instead.
  bool stretches = false;
  bool is_bicubic = false;
  /// Whether a crop's offset that ends in a half is rounded down, and not to the even neighbour.
  bool crop_rounds_down = false;
  /// The stored values that mean 0 and 1. Only a backbone that takes floats uses them.
  std::array<double, 2> range{0, 1};
};

/// Adds the model's input `images`, which is NHWC and of any size. Returns the images cropped and
/// normalised, in NCHW.
OnnxGraph::Value add_preprocessing(OnnxGraph& onnx, const Backbone& backbone,
                                   const OnnxPreprocessing& how);

}  // namespace passl
