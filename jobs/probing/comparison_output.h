#pragma once

#include <cstdint>
#include <string>

#include "jobs/comparison.h"
#include "jobs/output/json.h"
#include "jobs/probing/probe_data.h"

/// Formats the result of a comparison as JSON, as tables for a terminal, and as CSV files.
namespace passl {

/// Returns the checkpoint's name in tables, as in "runs/photos (untrained)".
std::string display_name(const CheckpointScores& row);

/// Formats a 95% interval for people, as in "91.20 to 94.75". A difference gets its signs.
std::string interval_text(const Score& score);
std::string signed_interval_text(const Score& difference);

/// Says which images the scores are of, as in "5-fold cross-validation of 120 images in 30 groups".
std::string basis_of(const ProbeScores& scores);

/// Returns what `passl_probe --json` prints. The first checkpoint's fields are at the top level. If
/// there are several checkpoints, `checkpoints` lists them all.
Json json_of(const Comparison& comparison);

enum class ScoreDetail : uint8_t { overall, per_class };

/// Returns what `passl_probe` prints for people.
std::string to_text(const Comparison& comparison, ScoreDetail detail);

/// Writes each file whose path is not empty. `val` is the side that was scored.
void write_csv_files(const Comparison& comparison, const LabelledData& val,
                     const ComparisonFiles& files);

}  // namespace passl
