#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/inference/backbone_request.h"
#include "jobs/probing/probe_scores.h"
#include "jobs/probing/probe_settings.h"

/// The public C++ interface to what `passl_probe` does: it scores one or more checkpoints on the
/// same labelled images. This header is installed, so it declares only plain data.
namespace passl {

class ProcessGroup;

/// The files to write. An empty path means that the file is not wanted.
struct ComparisonFiles {
  std::string scores{};       // `--csv`: a row for each checkpoint
  std::string confusion{};    // `--confusion`: the linear probe's confusion matrices
  std::string predictions{};  // `--predictions`: a row for each validation image
  std::string report{};       // `--report`: an HTML page
  std::string classifier{};   // `--save`: the one checkpoint's backbone with its linear probe
};

struct ComparisonRequest {
  std::vector<std::string> checkpoints{};
  BackboneRequest backbone{};   // how to run each of them; its own `checkpoint` is ignored
  bool with_untrained = false;  // also score the weights that the first run began with
  std::string train{};          // the labelled images to fit on: paths, separated by newlines
  std::string val{};            // the labelled images to score on
  /// The share of `train` to score on, if `val` is empty. If neither this nor `folds` is given, a
  /// small set is cross-validated in five folds, and a fifth of a large one is held out.
  std::optional<double> holdout{};
  ProbeSettings settings{};
  ComparisonFiles files{};
  std::optional<int64_t> folds{};  // cross-validate `train` in this many folds
  std::string group_column{};      // the lists' column of groups, each of which stays on one side
};

/// One score of a checkpoint, with its 95% interval.
struct Measure {
  std::string name{};  // its column in `--csv`, such as "linear_top1" or "knn_0.1"
  Score score{};
  /// For a top-1 accuracy of any checkpoint but the first: this one's minus the first one's, on the
  /// same images. `verdict_of` says whether that is better, worse or unclear.
  std::optional<Score> versus_first{};
};

struct CheckpointScores {
  std::string checkpoint{};          // as the request named it
  bool untrained = false;            // these are the weights that its run began with
  bool is_pretrained_start = false;  // those weights were pretrained rather than random
  ProbeScores scores{};
  std::vector<Measure> measures{};

  /// Returns the measure of that name, which must be there.
  const Measure& measure(const std::string& name) const;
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
