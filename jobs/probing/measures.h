#pragma once

#include "jobs/comparison.h"

/// Gives each of a probe's scores its interval, and compares it with the first checkpoint's.
namespace passl {

/// `first` is null for the first checkpoint. Otherwise it must have scored the same images.
std::vector<Measure> measures_of(const ProbeScores& scores, const ProbeScores* first);

/// Returns the name of a probe's measure with a fraction of the labels, as in "knn_0.1".
std::string few_label_name(const char* probe, double fraction);

/// Returns how many groups the scored images are in, or 0 if they have none.
int64_t group_count(const ProbeScores& scores);

}  // namespace passl
