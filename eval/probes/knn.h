#pragma once

#include "core/runtime/backend.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"
#include "eval/probes/knn_settings.h"

/// Exact nearest-neighbour search by cosine similarity, and the kNN classifier that uses it.
namespace passl {

/// Returns the default k. It is the papers' 200, lowered to the size of the smallest class, which
/// the others would otherwise outvote. It falls below 10 only if the median class is that small.
int64_t neighbours_for(std::span<const int32_t> labels);

struct Neighbour {
  float cosine = 0;
  int64_t row = 0;
};

/// Returns, for each query, the `count` nearest rows of `known`, nearest first. Ties go to the
/// earlier row. All ranks must pass the same queries, and all get the same answer.
std::vector<std::vector<Neighbour>> nearest_neighbours(
    Backend& backend, const Examples& known, const Matrix& queries, int64_t count,
    ProcessGroup& process_group = single_process());

/// Predicts the class of each query by a weighted vote (Wu et al., 2018), in which each of the
/// nearest training images has the weight exp(cosine / temperature). Ties go to the lower class.
std::vector<int32_t> knn_predict(Backend& backend, const Examples& train, const Matrix& queries,
                                 KnnSettings settings,
                                 ProcessGroup& process_group = single_process());

/// Applies `knn_predict` to queries that are sharded among the ranks, a block at a time.
std::vector<int32_t> knn_classify(Backend& backend, const Examples& train, const Examples& queries,
                                  KnnSettings settings,
                                  ProcessGroup& process_group = single_process());

}  // namespace passl
