#pragma once

#include "models/pretrained/frozen_teacher.h"

/// Opens the MODEL (docs/weights.md) that a recipe's `method.teacher` names.
namespace passl {

/// Returns an opener that opens each model once, and downloads it first if need be.
TeacherOpener teacher_opener();

}  // namespace passl
