#pragma once

#include <cstdint>
#include <string>

#include "data/dataset.h"
#include "jobs/comparison.h"
#include "jobs/output/json.h"

/// Formats the result of a comparison as JSON, as tables for a terminal, and as CSV files.
namespace passl {

/// Returns the checkpoint's name in tables, as in "runs/photos (untrained)".
std::string display_name(const CheckpointScores& row);

/// Returns what `passl_probe --json` prints. The first checkpoint's fields are at the top level. If
/// there are several checkpoints, `checkpoints` lists them all.
Json json_of(const Comparison& comparison);

enum class ScoreDetail : uint8_t { overall, per_class };

/// Returns what `passl_probe` prints for people.
std::string to_text(const Comparison& comparison, ScoreDetail detail);

/// Writes each file whose path is not empty. `val_images` supplies the paths of the scored images.
void write_csv_files(const Comparison& comparison, const Dataset& val_images,
                     const ComparisonFiles& files);

}  // namespace passl
