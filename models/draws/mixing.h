#pragma once

// Mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019), which blend each image with another one
// of the batch.

#include "core/settings/options.h"
#include "models/step.h"

namespace passl {

struct MixedBatch {
  Tensor images;        // like a view, but in the master type and from 0 to 1
  Tensor other_labels;  // [batch, 1]: those of the partners
  Tensor shares;        // [batch, 1]: how much of each image is its partner's
};

/// Each is the parameter of the Beta distribution of a partner's share, and 0 turns it off. With
/// both, each image takes one of the two at even odds.
struct Mixing {
  /// Reads the keys `mixup` and `cutmix`.
  explicit Mixing(Options& options);

  explicit operator bool() const { return mixup > 0 || cutmix > 0; }
  /// Mixes the first view.
  MixedBatch operator()(Step& step) const;

  double mixup;
  double cutmix;
};

}  // namespace passl
