#pragma once

#include <cstdint>
#include <memory>

#include "jobs/data_tools.h"
#include "recipe/recipe.h"

/// The first step of every `passl_data` command: from its request to a recipe and a dataset.
namespace passl {

struct RequestedData {
  Recipe recipe;
  std::shared_ptr<const Dataset> dataset;
};

enum class DataPurpose : uint8_t {
  use,    // the recipe must suit the data
  check,  // a recipe that does not suit the data is only warned of
  cut,    // the images may be too large to read, so nothing is fitted to them
};

/// Opens the dataset, and resolves the recipe's `auto` values on it as training would.
RequestedData open_requested_data(const DataRequest& request, DataPurpose purpose);

}  // namespace passl
