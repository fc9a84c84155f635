#pragma once

#include <optional>

#include "data/dataset.h"

namespace passl {

/// A dataset, with each image's class numbered as in the training set.
struct LabelledData {
  std::shared_ptr<const Dataset> images;
  std::vector<int32_t> labels;
  std::vector<int64_t> indices{};  // that it was selected by

  /// These images, in this order.
  LabelledData select(std::vector<int64_t> wanted) const;
};

/// Images and files that take no part in a probe.
struct SetAside {
  Omissions omissions{};
  int64_t unlabelled = 0;
  int64_t unreadable = 0;
  int64_t duplicates = 0;  // further copies within a side
  int64_t overlap = 0;     // on both sides, and now only on one
};

struct ProbeData {
  LabelledData train;
  LabelledData val;  // without images, if they are yet to be held out
  int64_t classes = 0;
  std::vector<std::string> class_names{};
  SetAside set_aside{};
};

/// Opens the labelled images of both sets, and matches their classes by name. `val_paths` may be
/// empty. Refuses data that cannot be probed. The sides may still share images: see
/// jobs/probing/overlap.h.
ProbeData open_labelled(std::shared_ptr<const Dataset> train_images, const std::string& train_paths,
                        const std::string& val_paths, const Decoding& decoding);

/// Refuses data of which too much, or most of a class, is `unreadable`. A `share` that the user
/// gave is the only limit.
void check_readable(const LabelledData& data, std::span<const int64_t> unreadable,
                    const std::vector<std::string>& class_names, std::optional<double> share);

/// As in "photos/1.jpg: the file is empty".
std::string name_with_fault(const Dataset& dataset, int64_t index);

}  // namespace passl
