#pragma once

#include <cstdint>

#include "recipe/passl/translate.h"

/// PASSL's recipes name training data that most users do not have. A command that trains nothing
/// can put other data in its place, so that such a recipe can still be planned or evaluated.
namespace passl {

enum class StandIn : uint8_t {
  noise,           // for a plan: as many synthetic images as the recipe was written for
  validation_set,  // for an evaluation: `data.val`, which then numbers the classes
};

/// Replaces a `data.train` that does not exist, and adds that to the departures. It does nothing
/// unless `given` is a PASSL recipe whose data the user has not named. A plan also does
/// without the starting weights that such a recipe names, if they do not exist.
void stand_in_for_missing_data(GivenRecipe& given, StandIn stand_in);

}  // namespace passl
