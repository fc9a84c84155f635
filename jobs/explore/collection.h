#pragma once

#include "data/dataset.h"
#include "eval/numerics/matrix.h"
#include "jobs/explore.h"

/// Gets the features that are to be explored, from a model or from a file.
namespace passl {

/// Everything here has a row for each image.
struct Collection {
  Matrix directions{};  // the features, scaled to a length of 1
  /// It is null if there are only features. `names` then has the rows' names.
  std::shared_ptr<const Dataset> images{};
  std::vector<std::string> names{};
  Labels labels{};
  DataCounts counts{};

  int64_t size() const { return directions.rows(); }
  std::string name(int64_t row) const { return images ? images->name(row) : names[row]; }
};

/// `before_work` is given the open data, which may be null, so that it can refuse it quickly.
Collection open_collection(const ExploreRequest& request,
                           const std::function<void(const Dataset*)>& before_work);

}  // namespace passl
