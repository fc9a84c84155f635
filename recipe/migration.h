#pragma once

#include "core/settings/setting.h"

/// Runs and sweeps that the first release stored go on with the defaults that they began with.
namespace passl {

/// Of a resolved recipe.
bool is_of_first_release(const Setting& saved);

/// Spells out what the recipe meant to that release. It may have all its layers, or not yet.
Setting as_in_first_release(Setting recipe);

}  // namespace passl
