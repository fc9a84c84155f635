#pragma once

#include "core/runtime/backend.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"

namespace passl {

struct KnnSettings {
  int64_t neighbours = 0;  // 0: as neighbours_for says
  double temperature = 0.1;
};

/// The papers' 200, but no more than the smallest class has images, since the others would outvote
/// it. A few classes of under 10 images do not bring it below 10.
int64_t neighbours_for(std::span<const int32_t> labels);

struct Neighbour {
  float cosine = 0;
  int64_t row = 0;
};

/// For each query, at most `count` of the known rows, nearest first. Ties go to the earlier row.
/// All ranks must give the same queries, and get the same answer.
std::vector<std::vector<Neighbour>> nearest_neighbours(
    Backend& backend, const Examples& known, const Matrix& queries, int64_t count,
    ProcessGroup& process_group = single_process());

/// The class of each query by weighted vote (Wu et al., 2018): each of the nearest training images
/// by cosine votes with exp(cosine / temperature). Ties go to the lower class.
std::vector<int32_t> knn_predict(Backend& backend, const Examples& train, const Matrix& queries,
                                 KnnSettings settings,
                                 ProcessGroup& process_group = single_process());

/// The same for any number of queries, which the ranks hold between them.
std::vector<int32_t> knn_classify(Backend& backend, const Examples& train, const Examples& queries,
                                  KnnSettings settings,
                                  ProcessGroup& process_group = single_process());

}  // namespace passl
