#pragma once

// The random choices of patches with which MAE and iBOT keep parts of a view from a transformer.

#include "models/step.h"

namespace passl {

/// MAE's choice: each image keeps a random share of its patches. Places count the prefix too.
struct RandomPatches {
  RandomPatches(Step& step, double mask_ratio);

  Tensor kept;     // [batch, prefix + visible patches]: their places
  Tensor hidden;   // [batch, other patches]: their places
  int64_t tokens;  // in a whole view
};

/// iBOT's choice, with DINOv2's shares: half of the images have rectangles of patches replaced,
/// which cover from a tenth to a half of the view.
struct PatchBlocks {
  PatchBlocks(Step& step, int64_t view);

  Tensor hidden;  // [batch, patches, 1], as in PatchMask
  /// [batch, most]: the places among the tokens of an image's hidden patches, and then of others,
  /// so that every image has as many.
  Tensor places;
  Tensor weights;  // [batch, most, 1]: 1 / their number for the hidden ones, and 0 for the others
};

/// Returns a view's normalised pixels as [batch, tokens, patch * patch * channels], in the master
/// type. Each patch lies at the place of its token, and its pixels come row by row.
Tensor patch_pixels(Step& step, size_t view);

}  // namespace passl
