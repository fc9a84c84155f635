// The momentum encoder that MoCo and DenseCL compute their keys with.
#pragma once

#include "models/method.h"

namespace passl {

/// Runs the teacher on the second view. If a key were normalised together with the same images as
/// its query, the batch statistics would give the positive pair away. So the keys are either dealt
/// into other batch-norm groups (MoCo's "shuffling BN"), or normalised by running statistics.
class KeyEncoder {
 public:
  /// Reads the keys `momentum` and `key_norm`.
  KeyEncoder(Options& options, const RunFacts& facts);

  int64_t fewest_groups() const { return shuffles_ ? 2 : 1; }

  /// Returns `encode(teacher, second view)`, with its rows in the batch's own order. It also
  /// requests the teacher's momentum update.
  Tensor operator()(Step& step,
                    const std::function<Tensor(const Scope&, Tensor images)>& encode) const;

 private:
  double momentum_;
  bool shuffles_;  // if not, the teacher uses running statistics
};

}  // namespace passl
