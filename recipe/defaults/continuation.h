#pragma once

#include <vector>

#include "core/settings/options.h"
#include "train/settings.h"

/// The care that a run takes of pretrained weights (docs/pretrained.md). The papers' settings are
/// made for random weights and a million images, and on a few thousand they undo what a download
/// had learnt. Such a run therefore has defaults of its own.
namespace passl {

/// Whether those defaults apply: the recipe has starting weights, and does not turn them off.
bool is_continuation(const Setting& given);

/// Returns the recipe with those defaults in the place of the bundled recipes' optimiser and
/// epochs. Whatever the user has set stays. Each choice is added to `decisions`.
Setting with_continuation_defaults(Setting given, std::vector<Decision>& decisions);

Default<int64_t> continuation_batch_size(int64_t images);
Default<int64_t> continuation_epochs(int64_t steps_per_epoch, const Setting& given);

/// Reads the section `continuation`, and applies it to the method, the backbone and the optimiser
/// of `training`.
void read_continuation(Options& root, const Setting& given, Clock clock,
                       TrainingSettings& training);

}  // namespace passl
