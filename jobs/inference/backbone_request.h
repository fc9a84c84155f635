#pragma once

#include <optional>
#include <string>

#include "core/graph/tensor_type.h"

/// The part of a request that embedding and probing share.
namespace passl {

/// Which weights to run, and how.
struct BackboneRequest {
  std::string checkpoint{};  // a run's folder, or either of its safetensors files
  bool untrained = false;    // use the weights that the run began with
  Precision precision = Precision::fp32;
  std::string device = "auto";  // or cpu, cuda or cuda:N
  std::string range{};          // "LOW,HIGH", to replace the checkpoint's data.range
  /// The largest share of the images that may be unreadable. The default is about a twentieth.
  std::optional<double> unreadable_share{};
  bool takes_masks = false;  // treat files that are named like masks as images
};

}  // namespace passl
