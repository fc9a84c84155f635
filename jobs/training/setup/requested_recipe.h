#pragma once

#include <optional>

#include "jobs/train.h"
#include "jobs/training/setup/resume.h"
#include "recipe/passl/translate.h"

/// Works out which recipe a request means, before any of its keys is read.
namespace passl {

/// Returns the recipe of --config, or else that of the run to resume, with the request's flags and
/// overrides applied. `resume` holds the checkpoint that --resume named, if any. It is filled in if
/// the recipe can be found only in a checkpoint of the output folder.
GivenRecipe requested_recipe(const TrainRequest& request, std::optional<ResumePoint>& resume);

}  // namespace passl
