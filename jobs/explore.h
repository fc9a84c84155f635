#pragma once

#include <cstdint>
#include <string>

#include "jobs/datasets/data_counts.h"
#include "jobs/inference/backbone_request.h"

/// The public C++ interface to what `passl_data explore` does (docs/exploring.md). This header is
/// installed, so it declares only plain data.
namespace passl {

struct ExploreRequest {
  BackboneRequest backbone{};  // its checkpoint is empty if there are `features`
  std::string features{};      // a .npy file with a row for each image, as passl_embed writes
  std::string data{};          // one or more paths, separated by newlines; optional with `features`
  std::string output{};        // a folder
  int64_t select = 0;          // how many images to choose for labelling
  int64_t clusters = 0;        // 0 fits their number to that of the images
};

struct ExploreSummary {
  int64_t images = 0;
  int64_t clusters = 0;
  int64_t duplicate_groups = 0;
  int64_t duplicates = 0;  // the images that would go if each group kept one
  int64_t outliers = 0;
  int64_t contradicted_labels = 0;
  int64_t selected = 0;
  std::string page{};  // the path of index.html
  DataCounts counts{};
};

/// Throws InputError (core/support/error.h) if the request or the data is refused.
ExploreSummary explore(const ExploreRequest& request);

}  // namespace passl
