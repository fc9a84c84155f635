#pragma once

#include "eval/features/examples.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/probing/overlap.h"
#include "jobs/probing/probe_scores.h"
#include "jobs/probing/probe_settings.h"

/// Scores one frozen backbone: extracts the features of labelled images, and fits probes to them.
namespace passl {

/// `data` must have been through `separate_sides`. All ranks of the extractor's process group must
/// call it, and all get the scores.
ProbeScores probe(FeatureExtractor& extractor, const ProbeData& data,
                  const ProbeSettings& settings = {});

/// Opens the requested checkpoint, and probes it in this process alone.
ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data,
                  const ProbeSettings& settings = {});

/// Runs the probes that need only features, which is all but the SGD protocol.
ProbeScores probe_features(Backend& backend, const Examples& train, const Examples& val,
                           int64_t classes, const ProbeSettings& settings,
                           ProcessGroup& process_group);

/// Returns how many bytes of features a rank may keep in memory.
size_t feature_budget(const ProbeSettings& settings, const ProcessGroup& process_group);

}  // namespace passl
