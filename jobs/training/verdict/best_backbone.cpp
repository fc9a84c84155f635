#include "jobs/training/verdict/best_backbone.h"

#include <cstdlib>

#include "core/support/files.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"

namespace passl {

bool is_regular_validation(const Recipe& recipe, int64_t step) {
  const int64_t interval = recipe.output.validate_every;
  return interval > 0 && (step % interval == 0 || step == recipe.clock.total_steps());
}

BestBackbone::BestBackbone(const RunSetup& setup, const ProbeData& data)
    : setup_(setup),
      data_(fmt::format("{:016x}-{:016x}", data.train.images->fingerprint(),
                        data.val.images ? data.val.images->fingerprint() : 0)) {
  if (!is_there(setup.folder->best())) return;
  try {
    const Checkpoint file(setup.folder->best());
    if (file.metadata("merit_images") == data_)
      merit_ = std::strtod(file.metadata("merit").c_str(), nullptr);
  } catch (const InputError&) {
    is_foreign_ = true;
  }
}

void BestBackbone::offer(const Store& store, int64_t step, double merit) try {
  if (is_foreign_)
    fail("{} is damaged or someone else's. Move it away", setup_.folder->best().string());
  if (merit_ && *merit_ > merit) return;
  Metadata metadata = model_metadata(setup_.recipe, setup_.range_misfits);
  metadata["merit"] = fmt::format("{}", merit);
  metadata["merit_images"] = data_;
  save_backbone(setup_.folder->best(), store, step, metadata);
  merit_ = merit;
} catch (const std::runtime_error& error) {
  console::warn(fmt::format("the best backbone is not kept: {}", error.what()));
}

}  // namespace passl
