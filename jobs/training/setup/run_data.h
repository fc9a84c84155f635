#pragma once

#include "data/inspect/survey.h"
#include "data/inspect/tally.h"
#include "jobs/training/setup/run_setup.h"

/// The checks of a run's data that come before the run changes anything on disk.
namespace passl {

/// Returns the hash of the images' names, in the form that checkpoints and sweeps store.
std::string fingerprint_of(const Dataset& dataset);

/// Refuses to continue `checkpoint` on other names, labels or pixels than it was trained on.
void check_same_data(const RunSetup& setup, const Checkpoint& checkpoint);

/// Refuses to start if the sample in `seen` shows that the run would fail on unreadable images.
void check_sample_is_readable(const RunSetup& setup, const Survey& seen);

/// Refuses to start if `losses` shows that the recipe's range of pixel values clips or flattens
/// many of the sampled images.
void check_sample_fits_range(const RunSetup& setup, const Survey& seen, const PixelLosses& losses);

/// Warns if the starting weights were trained on the labels of images that this run holds out.
void warn_if_start_saw_holdout(const RunSetup& setup);

/// Refuses to train a classifier if most images of a class are among the `unreadable` indices.
void check_no_class_is_lost(const RunSetup& setup, std::span<const int64_t> unreadable);

}  // namespace passl
