#pragma once

#include <string>

#include "data/augment/transform_list.h"
#include "data/codecs/decode.h"

/// The typed form of a recipe's `data` section, and the defaults that it shares with the commands
/// that read images without a recipe.
namespace passl {

/// How a method with a classifier uses the labelled images.
struct LabelSettings {
  double holdout = 0;          // the share of each class that is kept from training, to be scored
  std::string group_column{};  // of the lists; a group is held out as a whole
  double share = 1;            // of the other images of each class, the share that is trained on
  bool are_balanced = false;   // whether each class is drawn equally often

  auto operator<=>(const LabelSettings&) const = default;
};

struct DataSettings {
  std::string train{};  // one path on each line, as open_dataset takes them
  std::string val{};    // empty if there is no validation set
  Decoding decoding{};
  TransformList augment{};     // makes the training views
  TransformList preprocess{};  // makes the single view that evaluation sees
  /// The run stops once more than this share of the images has proved unreadable.
  double unreadable_share = 0;
  /// Whether that share was set by the user or by an old stored run, and is not the default.
  bool limits_unreadable = false;
  size_t cache_bytes = 0;  // this rank's budget for decoded images; 0 turns the cache off
  int loader_threads = 1;
  LabelSettings labels{};

  bool has_validation() const { return !val.empty() || labels.holdout > 0; }
};

/// Returns one thread for each core, but at most 16.
int default_loader_threads(int cores);

/// Returns the share of a dataset that may be unreadable by default. That is 5%, but a small set
/// may lose five images, as long as those are at most 20% of it.
double usual_unreadable_share(int64_t images);

/// Converts a share of unreadable images to the largest count that it allows.
int64_t most_unreadable(int64_t images, double share);

}  // namespace passl
