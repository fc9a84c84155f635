// The interface that every training method implements, and the table of methods by name.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/settings/options.h"
#include "models/pretrained/frozen_teacher.h"
#include "models/step.h"

namespace passl {

/// The facts about a run that a method may fit its `auto` settings to. None of them depends on the
/// hardware.
struct RunFacts {
  int64_t images = 0;  // in the training set
  int64_t batch_size = 0;
  int64_t total_steps = 0;
  int64_t features = 0;  // the width of the backbone's output
  int64_t steps_per_epoch = 1;
  int64_t classes = 2;           // 0 if the images have no labels
  InputFormat input{};           // of the full-size views
  TeacherOpener open_teacher{};  // may be empty, if the recipe is only being checked

  std::optional<TokenLayout> tokens{};  // if the backbone is a transformer

  Clock clock() const { return {total_steps / steps_per_epoch, steps_per_epoch}; }
};

/// A way to train a backbone (docs/adding-a-method.md).
class Method {
 public:
  virtual ~Method() = default;

  /// Returns the scalar loss of one step. It runs on symbolic tensors while the step is planned,
  /// and not again for each step.
  virtual Tensor loss(Step& step) const = 0;
  /// The number of batch-norm groups that the method needs in a batch, at the least.
  virtual int64_t fewest_groups() const { return 1; }
  /// Whether its loss has a use for multi-crop's views.
  virtual bool takes_local_views() const { return false; }
  /// The number of classes, if the method is to be scored by its own `classifier`, or else 0.
  virtual int64_t classes() const { return 0; }
  /// The model that the method distils, or null. A job must fill in its weights before any step.
  virtual const FrozenTeacher* frozen_teacher() const { return nullptr; }
  /// The change of settings to suggest if the run collapses, as in "a lower method.temperature".
  virtual std::string collapse_remedy() const { return ""; }
};

/// Every value that `method.name` may have.
std::vector<std::string> method_names();

/// Builds the method that a recipe's `method` section names, from that section.
std::unique_ptr<const Method> read_method(Options options, const RunFacts& facts);

constexpr const char* kDefaultMethod = "moco_v2";

}  // namespace passl
