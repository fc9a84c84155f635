#pragma once

#include "eval/numerics/collectives.h"
#include "jobs/probing/probe_data.h"

/// Seeing to it that no image is both fitted and scored, whatever it is called. These decode every
/// image once, shared among the ranks, which must all call them.
namespace passl {

struct Separation {
  double holdout = 0.2;  // of each class, if there is no validation set
  uint64_t seed = 0;     // of that draw
  std::optional<double> unreadable_share{};
  /// If too few training images would be left: whether to divide the validation set, or to refuse.
  bool may_divide_val = false;
};

/// Each side keeps one copy of each readable image, and those on both leave the training side. That
/// side is ordered by content, so that no renaming or copying of files changes a score.
ProbeData separate_sides(ProbeData data, const Separation& how,
                         ProcessGroup& process_group = single_process());

/// For a classifier that is trained on all of `data.train`: the shared images leave the other side.
ProbeData keep_unseen(ProbeData data, const Separation& how, ProcessGroup& process_group);

/// open_labelled, and then separate_sides as it is by default.
ProbeData open_probe_data(const std::string& train_paths, const std::string& val_paths,
                          const Decoding& decoding = {});

}  // namespace passl
