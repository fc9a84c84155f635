#pragma once

#include "jobs/training/setup/run_setup.h"

/// What is checked of a run's data before the run changes anything.
namespace passl {

/// Of the images' names, as checkpoints and sweeps keep it.
std::string fingerprint_of(const Dataset& dataset);

/// Refuses to continue that checkpoint on other names, labels or pixels than it was trained on.
void check_same_data(const RunSetup& setup, const Checkpoint& checkpoint);

/// Refuses to start where a sample shows that the run would fail on unreadable images, or where a
/// range that the user did not set loses many.
void check_sample(const RunSetup& setup, const Survey& seen, const PixelLosses& losses,
                  bool is_range_given);

/// Refuses to start a classifier if most images of a class are among the `unreadable`.
void check_no_class_is_lost(const RunSetup& setup, std::span<const int64_t> unreadable);

}  // namespace passl
