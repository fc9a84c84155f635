#pragma once

#include "recipe/passl/translation.h"

/// Collects PASSL's transforms as our `data.augment` and `data.preprocess`, with the image size and
/// the normalisation that they imply. Each dialect knows its own names for the transforms.
namespace passl {

/// The transforms that make one view, collected from one or more of PASSL's lists. The functions
/// that take an `item` read the keys that this transform has in both dialects.
class Chain {
 public:
  /// Each resize is scaled by `zoom`, so that it follows an override of `data.image_size`.
  explicit Chain(Translation& out, double zoom = 1) : out_(&out), zoom_(zoom) {}
  /// Makes a chain for validation images, after the training views have been written.
  static Chain for_validation(Translation& out);

  void read_size(Options& item);
  void random_crop(Options& item);
  void center_crop(Options& item);
  void resize(Options& item);
  /// `transform` is one of ours with any of its keys, as in "solarize, threshold: 128".
  void add(const std::string& transform, double probability);
  /// `white` is the value that a full channel has when it is normalised.
  void normalize(const std::vector<double>& means, const std::vector<double>& deviations,
                 double white);
  void normalize_as_imagenet();

  /// These two return a transform for `add`.
  static std::string jitter(Options& item, const std::string& transform = "color_jitter");
  static std::string blur(Options& item);
  static std::string interpolation(Options& item);

  /// Writes our `data.preprocess`.
  void write_for_validation();

  std::vector<std::string> items;  // our transforms, each a YAML map without its braces
  std::string size;                // of the view, as YAML
  double side = 0;                 // the view's height
  // Without a Normalize, PASSL's network sees values from 0 to 255.
  std::vector<double> mean{0, 0, 0};
  std::vector<double> deviation = std::vector(3, 1.0 / 255);

 private:
  Translation* out_;
  double zoom_;
};

/// Writes the training views. If they have no size, this refuses the key `list` of `owner`, and if
/// they cannot share one list, its key `second_list`.
void write_views(const Chain& first, const Chain& second, Options& owner, const char* list,
                 const char* second_list, Translation& out);

/// Translates the keys of SwAV's dataset, whose other transforms are fixed.
void translate_multi_crop(Options& dataset, Translation& out);

}  // namespace passl
