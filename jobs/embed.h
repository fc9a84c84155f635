#pragma once

#include <string>

#include "jobs/inference/feature_extractor.h"

namespace passl {

struct EmbedRequest {
  BackboneRequest backbone;
  std::string data;
  std::string output;  // X.npy; the names go to X.txt
};

struct EmbedSummary {
  int64_t images = 0;
  DataCounts counts;
  int64_t features = 0;
  std::string array_path;
  std::string names_path;
};

EmbedSummary embed(const EmbedRequest& request);

}  // namespace passl
