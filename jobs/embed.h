#pragma once

#include <cstdint>
#include <string>

#include "jobs/datasets/data_counts.h"
#include "jobs/inference/backbone_request.h"

/// The public C++ interface to what `passl_embed` does: it writes one row of features for each
/// image. This header is installed, so it declares only plain data.
namespace passl {

struct EmbedRequest {
  BackboneRequest backbone{};
  std::string data{};     // one or more paths, separated by newlines
  std::string output{};   // X.npy; the images' paths go to X.txt, one for each row
  bool is_dense = false;  // each row is the last map, [height, width, channels]
};

struct EmbedSummary {
  int64_t images = 0;    // the rows of the array
  int64_t features = 0;  // the length of its last axis
  std::string array_path{};
  std::string names_path{};
  DataCounts counts{};
  Shape shape{};  // of the whole array
};

/// Throws InputError (core/support/error.h) if the request or the data is refused. The files appear
/// only when they are complete.
EmbedSummary embed(const EmbedRequest& request);

}  // namespace passl
