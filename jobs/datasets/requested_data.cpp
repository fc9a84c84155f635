#include "jobs/datasets/requested_data.h"

#include "core/support/error.h"
#include "data/sources/pack.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/output/console.h"

namespace passl {

RequestedData open_requested_data(const DataRequest& request, DataPurpose purpose) {
  // No training step is taken, so the recipe's batch size and device must not cause a refusal.
  std::vector<Override> overrides = overrides_of(request.overrides, request.data);
  add_overrides(request.hints, overrides);
  overrides.push_back(parse_override("device=cpu"));
  if (request.threads > 0)
    overrides.push_back(
        text_override("data.threads", std::to_string(request.threads), "--threads"));
  const Setting given = assemble_recipe(request.config, overrides).recipe;
  RequestedData opened{.recipe = read_recipe(given, {.takes_steps = false}), .dataset = {}};
  Decoding decoding = opened.recipe.data.decoding;
  if (purpose == DataPurpose::check && decoding.reduce_to == 0) decoding.reduce_to = kAnyReduction;
  opened.dataset = open_dataset(opened.recipe.data.train, decoding);

  warn_of(opened.dataset->omissions().sentences());
  if (purpose == DataPurpose::cut) return opened;
  try {
    Circumstances circumstances = circumstances_of(*opened.dataset, survey(*opened.dataset));
    circumstances.takes_steps = false;
    opened.recipe = read_recipe(given, circumstances);
  } catch (const InputError& error) {
    if (purpose != DataPurpose::check) throw;
    console::warn(error.what());  // The list of bad files matters most when there are many.
  }
  return opened;
}

}  // namespace passl
