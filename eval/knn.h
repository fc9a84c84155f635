#pragma once

#include "core/backend.h"
#include "eval/matrix.h"

namespace passl {

struct KnnSettings {
  int64_t neighbours = 200;
  double temperature = 0.1;
};

/// The class of each query by weighted vote (Wu et al., 2018): each of the nearest training images
/// by cosine votes with exp(cosine / temperature). Ties go to the earlier image and the lower
/// class.
std::vector<int32_t> knn_predict(Backend& backend, const LabelledFeatures& train,
                                 const Matrix& queries, KnnSettings settings);

}  // namespace passl
