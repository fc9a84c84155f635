#pragma once

#include "jobs/datasets/data_counts.h"
#include "jobs/output/json.h"
#include "jobs/probing/probe_scores.h"

/// Groups of JSON fields that the results of several commands share.
namespace passl {

/// Adds a field for each count, such as `unreadable_images`.
void add_counts(Json& json, const DataCounts& counts);

/// Adds `linear_top1`, `linear_top5`, `knn_top1` and `majority_top1`.
void add_scores(Json& json, const ProbeScores& scores);

/// Returns [low, high].
Json interval_json(const Score& score);
/// Returns the `difference` between two scores, with its `interval` and its `verdict`.
Json difference_json(const Score& difference);

}  // namespace passl
