#include "models/pretrained/frozen_teacher.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/runtime/batch_source.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "models/pretrained/resampling.h"

namespace passl {
namespace {

constexpr const char* kUsualTeacher = "hf:facebook/dinov2-small";

/// A model that was trained on large images sees little in fewer pixels than this.
constexpr int64_t kLeastTeacherSize = 112;

int64_t shorter_side(const InputFormat& format) { return std::min(format.height, format.width); }

/// Rounds a length to the nearest whole number of the teacher's patches.
int64_t in_whole_patches(double length, const Backbone& teacher) {
  const auto [smallest, multiple] = teacher.architecture().image_sizes();
  return std::max<int64_t>(smallest,
                           multiple * std::llround(length / static_cast<double>(multiple)));
}

Default<int64_t> default_teacher_size(const Backbone& teacher, const InputFormat& views) {
  const int64_t own = shorter_side(teacher.input());
  const int64_t side = std::min(own, std::max(shorter_side(views), kLeastTeacherSize));
  return {in_whole_patches(static_cast<double>(side), teacher),
          fmt::format("the student's, from {} up to the teacher's own {}, in whole patches",
                      std::min(own, kLeastTeacherSize), own)};
}

void check_teacher_checksum(Options& options, const std::string& name, const std::string& found) {
  const std::string saved = options.text(
      "teacher_checksum", [&](const std::string& given) { return given.empty() ? found : given; });
  if (found.empty() || saved == found) return;
  options.refuse("teacher_checksum",
                 fmt::format("that of {} is {}, so it is another model than the run was given. "
                             "Name that one with -o method.teacher=MODEL; hf:OWNER/NAME@REVISION "
                             "names an earlier version. A new run may set the checksum to null",
                             name, found));
}

}  // namespace

std::string read_model_name(Options& options, std::string_view key, const std::string& fallback) {
  return options.text(key, [&](const std::string& given) {
    const std::string& name = given.empty() ? fallback : given;
    if (name.empty() || name.starts_with("hf:")) return name;
    return std::filesystem::absolute(expand_home(name)).string();
  });
}

FrozenTeacher::FrozenTeacher(Options& options, const InputFormat& views, const TeacherOpener& open)
    : name_(read_model_name(options, "teacher", kUsualTeacher)) {
  if (open) model_ = open(name_);
  check_teacher_checksum(options, name_, model_.checksum);
  image_size_ = options.integer("teacher_size", {1, 2048},
                                open ? default_teacher_size(model_.backbone, views)
                                     : Default<int64_t>{kLeastTeacherSize, "it is not open"});
  if (!open) return;

  InputFormat input = model_.backbone.input();
  if (input.channels() != views.channels() && input.channels() != 1 &&
      input.channels() != kImageChannels) {
    options.refuse("teacher", fmt::format("it takes {} channels, and the images have {}",
                                          input.channels(), views.channels()));
  }
  const double scale = static_cast<double>(image_size_) / static_cast<double>(shorter_side(views));
  input.height = in_whole_patches(scale * static_cast<double>(views.height), model_.backbone);
  input.width = in_whole_patches(scale * static_cast<double>(views.width), model_.backbone);
  image_size_ = shorter_side(input);
  model_.backbone = model_.backbone.with_input(input);
}

Features FrozenTeacher::operator()(Step& step, size_t view) const {
  require(!model_.checksum.empty(), "the teacher {} has not been opened", name_);
  Trace& trace = step.student().trace();
  const Tensor pixels = convert_pixels(step, step.view(view), model_.backbone.input());
  const auto [map, pooled] = model_.backbone.undivided_features(
      Scope(trace, Role::inference).as_frozen_teacher() / kFrozenTeacherScope, pixels);
  return {.map = cast(map, trace.master), .pooled = pooled};
}

}  // namespace passl
