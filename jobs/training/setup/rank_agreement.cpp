#include "jobs/training/setup/rank_agreement.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/launch/failures.h"
#include "jobs/training/setup/run_data.h"
#include "recipe/resuming.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

std::string describe_checkpoint(const std::optional<ResumePoint>& resume) {
  if (!resume) return "no checkpoint";
  return fmt::format("a checkpoint of step {} ({})", resume->checkpoint.step(),
                     resume->checkpoint.metadata("checksum"));
}

void check_recipes_agree(const Recipe& recipe, ProcessGroup& process_group) {
  constexpr const char* kPurpose = "the comparison of recipes";
  const std::string of_rank_zero = process_group.all_gather(
      process_group.is_rank_zero() ? to_yaml(recipe.resolved) : "", kPurpose)[0];
  process_group.run_and_share_errors(kPurpose, [&] {
    const auto changes =
        differences_between_ranks(recipe.resolved, parse_yaml(of_rank_zero, "rank 0"));
    if (changes.empty()) return;
    reject("the recipe differs from rank 0's: {}. Give every rank the same.", join(changes, "; "));
  });
}

}  // namespace

void check_ranks_agree(const RunSetup& setup, ProcessGroup& process_group) {
  const auto require_same = [&](const std::string& own, const char* remedy) {
    require_same_on_all_ranks(process_group, own, remedy);
  };
  const Recipe& recipe = setup.recipe;
  require_same(fmt::format("{} images with the fingerprint {}", setup.dataset->size(),
                           fingerprint_of(*setup.dataset)),
               "Give every rank the same data.");
  require_same("images with the content " + setup.content_digest.substr(0, 24),
               "Give every rank the same data.");
  require_same(recipe.data.val.empty() ? "no data.val" : "data.val", "Give every rank the same.");
  require_same(recipe.device.gpus.empty() ? "no GPU" : "a GPU", "Set device to cpu or cuda.");
  require_same(describe_checkpoint(setup.resume), "Every rank must see the same output folder.");
  check_recipes_agree(recipe, process_group);
}

}  // namespace passl
