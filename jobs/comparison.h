#pragma once

#include <string>
#include <vector>

#include "jobs/inference/backbone_request.h"
#include "jobs/probing/probe_scores.h"
#include "jobs/probing/probe_settings.h"

/// The public C++ interface to what `passl_probe` does: it scores one or more checkpoints on the
/// same labelled images. This header is installed, so it declares only plain data.
namespace passl {

class ProcessGroup;

/// The CSV files to write. An empty path means that the file is not wanted.
struct ComparisonFiles {
  std::string scores{};       // `--csv`: a row for each checkpoint
  std::string confusion{};    // `--confusion`: the linear probe's confusion matrices
  std::string predictions{};  // `--predictions`: a row for each validation image
};

struct ComparisonRequest {
  std::vector<std::string> checkpoints{};
  BackboneRequest backbone{};   // how to run each of them; its own `checkpoint` is ignored
  bool with_untrained = false;  // also score the weights that the first run began with
  std::string train{};          // the labelled images to fit on: paths, separated by newlines
  std::string val{};            // the labelled images to score on
  double holdout = 0.2;         // the share of `train` to score on, if `val` is empty
  ProbeSettings settings{};
  ComparisonFiles files{};
};

struct CheckpointScores {
  std::string checkpoint{};          // as the request named it
  bool untrained = false;            // these are the weights that its run began with
  bool is_pretrained_start = false;  // those weights were pretrained rather than random
  ProbeScores scores{};
};

struct Comparison {
  std::vector<std::string> class_names{};       // indexed by label
  std::vector<CheckpointScores> checkpoints{};  // in the request's order, then `with_untrained`
};

/// Runs the comparison in this process. Throws InputError (core/support/error.h) if the request or
/// the data is refused.
Comparison compare_checkpoints(const ComparisonRequest& request);

/// Runs the comparison as one of several ranks. All must call it, and all get the scores. Rank 0
/// writes the files.
Comparison compare_checkpoints(const ComparisonRequest& request, ProcessGroup& process_group);

}  // namespace passl
