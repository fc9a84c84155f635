#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/graph/tensor_type.h"
#include "data/hints.h"

/// The part of a request that embedding and probing share.
namespace passl {

/// Which weights to run, and how.
struct BackboneRequest {
  std::string checkpoint{};  // a MODEL (docs/weights.md): a run, a file, a folder or hf:OWNER/NAME
  bool untrained = false;    // use the weights that the run began with
  Precision precision = Precision::fp32;
  std::string device = "auto";  // or cpu, cuda or cuda:N
  std::string range{};          // "LOW,HIGH", to replace the checkpoint's data.range
  /// The largest share of the images that may be unreadable. The default is about a twentieth.
  std::optional<double> unreadable_share{};
  bool takes_masks = false;  // treat files that are named like masks as images
  int64_t image_size = 0;    // replaces the model's own size and keeps its crop ratio, unless 0
  /// The images' number of bands, over which a public RGB model's first layer is shared out. If it
  /// is 0, a job that reads a dataset counts them.
  int64_t channels = 0;
  DataHints hints{};
};

}  // namespace passl
