#pragma once

#include "core/settings/setting.h"

/// Reads the recipes that earlier releases stored. A few defaults have changed since the first
/// release, and a run or a sweep from it must continue with the ones that it began with.
namespace passl {

/// Returns a stored, resolved recipe of any release in a form that means the same to this one.
Setting migrate(Setting stored);

/// Whether a resolved recipe belongs to a run that the first release began.
bool is_of_first_release(const Setting& stored);

/// Writes the first release's defaults into the keys that the user left out of `recipe`, which may
/// or may not hold its method's defaults yet. This is for a recipe that does not show its own age,
/// such as that of a trial in an old sweep.
Setting as_in_first_release(Setting recipe);

/// Makes `recipe` read images as the first release did, unless the user chose a reader version. The
/// other defaults of `data` follow from that version.
void keep_first_reader(Setting& recipe);

/// Adds to a stored recipe the values of the `auto` keys that did not exist when it was written.
Setting with_implied_choices(Setting stored);

}  // namespace passl
