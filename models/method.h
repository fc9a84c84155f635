#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/settings/options.h"
#include "models/step.h"

namespace passl {

/// What a method may fit its `auto` settings to. Nothing here depends on the hardware.
struct RunFacts {
  int64_t images;
  int64_t batch_size;
  int64_t total_steps;
  int64_t features;  // that the backbone gives
  int64_t steps_per_epoch = 1;
  int64_t classes = 2;  // 0 if the images have no labels

  Clock clock() const { return {total_steps / steps_per_epoch, steps_per_epoch}; }
};

/// A way to train a backbone (docs/adding-a-method.md).
class Method {
 public:
  virtual ~Method() = default;

  /// Runs once, on symbolic tensors.
  virtual Tensor loss(Step& step) const = 0;
  /// The batch-norm groups that the method needs in a batch.
  virtual int64_t fewest_groups() const { return 1; }
  /// Whether its loss has a use for multi-crop's views.
  virtual bool takes_local_views() const { return false; }
  /// Those of its `classifier`, if that is what it is to be judged by.
  virtual int64_t classes() const { return 0; }
  /// Which of its own settings to try if it collapses, as in "a lower method.temperature".
  virtual std::string collapse_remedy() const { return ""; }
};

std::vector<std::string> method_names();

/// Builds the method that a recipe's `method` section names, from that section.
std::unique_ptr<const Method> read_method(Options options, const RunFacts& facts);

constexpr const char* kDefaultMethod = "moco_v2";

}  // namespace passl
