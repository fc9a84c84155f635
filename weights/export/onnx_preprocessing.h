#pragma once

#include <array>
#include <optional>

#include "models/backbone.h"
#include "weights/export/onnx_graph.h"

namespace passl {

/// What a model does to decoded images before its backbone.
struct OnnxPreprocessing {
  /// Both sides are brought to at least these, keeping the shape, before the centre is cut out.
  std::optional<std::array<int64_t, 2>> resize{};
  bool is_bicubic = false;
  /// For a backbone that takes floats: the values that mean 0 and 1.
  std::array<double, 2> range{0, 1};
};

/// Adds the input `images`, NHWC and of any size. Returns them as the backbone takes them, NCHW.
OnnxGraph::Value add_preprocessing(OnnxGraph& onnx, const Backbone& backbone,
                                   const OnnxPreprocessing& how);

}  // namespace passl
