// A trained model that gives a method its targets, and that no step changes. It has its own
// architecture, image size and normalisation. Its weights stay in its own files, so a checkpoint
// holds only its name and its checksum.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/step.h"

namespace passl {

class Store;

/// The scope of its variables, as in "frozen_teacher.backbone.norm.weight".
constexpr std::string_view kFrozenTeacherScope = "frozen_teacher";

/// A model that a job has opened to serve as a teacher.
struct TeacherModel {
  Backbone backbone{};
  std::string checksum{};  // of its weights
  /// The stored values that it takes as black and white. It is empty if the model names none.
  std::vector<double> pixel_range{};
  /// Writes its weights to Region::frozen_teacher.
  std::function<void(Store&)> load{};
};

/// Opens the MODEL (docs/weights.md) of that name.
using TeacherOpener = std::function<TeacherModel(const std::string& name)>;

class FrozenTeacher {
 public:
  /// Reads the keys `teacher`, `teacher_checksum` and `teacher_size`. `views` is the format of the
  /// student's images. If `open` is empty, the keys are only checked, and no step can be traced.
  FrozenTeacher(Options& options, const InputFormat& views, const TeacherOpener& open);

  const std::string& name() const { return name_; }
  /// The shorter side of the images that it is given, in pixels.
  int64_t image_size() const { return image_size_; }
  /// Its backbone has the input format in which it is run here.
  const TeacherModel& model() const { return model_; }

  /// Returns its features of a view, in the master type. They get no gradient.
  Features operator()(Step& step, size_t view) const;

 private:
  std::string name_;
  int64_t image_size_ = 0;
  TeacherModel model_;
};

/// Reads a key that names a MODEL. A path is made absolute, so that config.yaml works from any
/// folder.
std::string read_model_name(Options& options, std::string_view key,
                            const std::string& fallback = "");

}  // namespace passl
