#pragma once

#include <optional>

#include "data/dataset.h"

/// Opens and checks the labelled images of a probe. They have two sides: training and validation.
namespace passl {

/// A dataset, with each image's class numbered as in the training set.
struct LabelledData {
  std::shared_ptr<const Dataset> images{};
  std::vector<int32_t> labels{};
  std::vector<int64_t> indices{};  // the argument of the `select` that made it
  // Each of these three is empty, or has an entry for each image.
  std::vector<int32_t> groups{};     // numbered alike on both sides
  std::vector<int32_t> folds{};      // the fold that scores it in a cross-validation, or kNoFold
  std::vector<uint64_t> contents{};  // its Identity::content

  /// Returns the wanted images, in the order given.
  LabelledData select(std::vector<int64_t> wanted) const;
};

/// Counts of the images and files that take no part in a probe.
struct SetAside {
  Omissions omissions{};
  int64_t unlabelled = 0;
  int64_t unreadable = 0;
  int64_t duplicates = 0;  // extra copies of an image within one side
  int64_t overlap = 0;     // images that were on both sides, and were removed from one
};

struct ProbeData {
  LabelledData train{};
  LabelledData val{};  // its `images` are null if they have yet to be held out of `train`
  int64_t classes = 0;
  std::vector<std::string> class_names{};
  SetAside set_aside{};

  /// Whether the images of `train` are scored fold by fold. `val` then has the same images.
  bool is_cross_validated() const { return !train.folds.empty(); }
};

/// An open dataset, and the paths that it was opened from.
struct NamedImages {
  std::shared_ptr<const Dataset> images{};
  std::string paths{};
};

/// Opens `paths`, unless there are none.
NamedImages open_named(const std::string& paths, const Decoding& decoding);

/// Takes the labelled images of both sets, and matches their classes by name. `val_set` may be
/// empty. It refuses data that cannot be probed. The sides may still share images: see
/// jobs/probing/overlap.h. If there is a `group_column`, the paths must be lists that have it.
ProbeData open_labelled(const NamedImages& train_set, const NamedImages& val_set,
                        const std::string& group_column = "", const Decoding& decoding = {});

/// Some of the images of each side, by their indices in ascending order.
struct ImagesBySide {
  std::vector<int64_t> train{};
  std::vector<int64_t> val{};
};

/// Returns the data without those images, which it counts as unreadable.
ProbeData without(ProbeData data, const ImagesBySide& unreadable);

/// Refuses the data if too many of its images are `unreadable`. If the user gave a `share`, that is
/// the only limit. Otherwise the default share applies, and no class may lose most of its images.
void check_readable(const LabelledData& data, std::span<const int64_t> unreadable,
                    const std::vector<std::string>& class_names, std::optional<double> share);

/// Returns an image's name and the reason that it cannot be read, as in "photos/1.jpg: the file is
/// empty".
std::string name_with_fault(const Dataset& dataset, int64_t index);

}  // namespace passl
