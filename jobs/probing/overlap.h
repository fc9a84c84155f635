#pragma once

#include <limits>

#include "data/inspect/identity.h"
#include "eval/numerics/collectives.h"
#include "jobs/probing/probe_data.h"

/// Makes sure that no image is both fitted and scored, under whatever name it appears. Images are
/// compared by content, so these functions decode every image once. The ranks share that work, and
/// all of them must make the call.
namespace passl {

/// How to separate the training side of a probe from its validation side.
struct Separation {
  double holdout = 0.2;  // the share of each class to score on, if there is no validation set
  uint64_t seed = 0;     // decides which images are held out
  std::optional<double> unreadable_share{};
  /// Says what to do if the overlap leaves too few training images: divide the validation set
  /// itself into both sides (true), or refuse the data (false).
  bool may_divide_val = false;
  /// Without a validation set, cross-validate in this many folds instead of holding images out,
  /// unless it is 0 or there are over `most_in_folds` distinct images.
  int64_t folds = 0;
  int64_t most_in_folds = std::numeric_limits<int64_t>::max();
  /// Whether `keep_unseen` accepts any remainder, as it must if the user did not choose the sides.
  bool takes_any_remainder = false;
};

/// Identifies every image of a dataset.
std::vector<Identity> identify_all(const Dataset& dataset, ProcessGroup& process_group);

/// Keeps one copy of each readable image on each side, and removes from the training side the
/// images that are on both. The training side is then ordered by content, so that renaming or
/// copying files never changes a score. A group is kept to one side, or to one fold, as a whole,
/// and groups that share an image become one.
ProbeData separate_sides(ProbeData data, const Separation& how,
                         ProcessGroup& process_group = single_process());

/// Removes the images that are on both sides from the validation side instead. This suits a
/// classifier that is trained on all of `data.train`.
ProbeData keep_unseen(ProbeData data, const Separation& how, ProcessGroup& process_group);

/// Calls `open_labelled`, and then `separate_sides` with the default Separation.
ProbeData open_probe_data(const std::string& train_paths, const std::string& val_paths,
                          const Decoding& decoding = {});

}  // namespace passl
