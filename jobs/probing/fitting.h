#pragma once

#include "core/runtime/backend.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"
#include "eval/probes/linear_probe.h"
#include "jobs/probing/probe_scores.h"
#include "jobs/probing/probe_settings.h"

/// Runs the probes that need only features, which is all but the SGD protocol.
namespace passl {

/// What one classifier is fitted to, and what it is scored on.
struct ProbeRound {
  Examples train;
  Examples val;
};

/// Is shown each round's linear probe.
using ProbeObserver = std::function<void(const LinearProbe&, const ProbeRound&)>;

/// Fits each round by itself, and pools their predictions in order. All ranks must call it.
ProbeScores probe_rounds(Backend& backend, std::span<const ProbeRound> rounds, int64_t classes,
                         const ProbeSettings& settings, ProcessGroup& process_group,
                         const ProbeObserver& observe = {});

/// Calls `probe_rounds` with one round.
ProbeScores probe_features(Backend& backend, const Examples& train, const Examples& val,
                           int64_t classes, const ProbeSettings& settings,
                           ProcessGroup& process_group);

}  // namespace passl
