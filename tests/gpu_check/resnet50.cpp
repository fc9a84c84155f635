#include "tests/gpu_check/resnet50.h"

#include <cstdlib>

#include "core/support/error.h"
#include "data/loading/batches.h"
#include "tests/checks/operation_log.h"
#include "tests/gpu_check/images.h"
#include "tests/support/recipes.h"

namespace passl::test {

Resnet50Moco::Resnet50Moco(const Site& site)
    : batch(site.pick(256, 8, 4)),
      side(site.pick(224, 64, 16)),
      width(site.pick(64, 64, 1)),
      precision(site.precision()) {
  if (site.scale == Scale::full && site.backend()->memory_limit() < 36'000'000'000) batch = 64;
}

Words Resnet50Moco::overrides() const {
  return {fmt::format("batch_size={}", batch),
          fmt::format("bn_group_size={}", std::min<int64_t>(32, batch / 2)),
          fmt::format("data.image_size={}", side),
          fmt::format("backbone.width={}", width),
          fmt::format("method.hidden_dim={}", 32 * width),
          fmt::format("method.queue_size={}", 1024 * width),
          fmt::format("precision={}", name_of(precision))};
}

Recipe Resnet50Moco::recipe() const {
  const GpuFinder any = [] {
    return GpuSearch{{{.name = "GPU", .has_bf16 = true, .has_fp16 = true}}, ""};
  };
  return recipe_of(load_recipe(kConfig), overrides() + Words{"data.train=photos"},
                   {.images = 1'281'167, .typical_side = side, .find_gpus = any});
}

std::vector<Operation> Resnet50Moco::operations() const {
  OperationLog log;
  const Trainer trainer(recipe().training, log);
  return log.operations;
}

Batch Resnet50Moco::load(const std::filesystem::path& photos) const {
  const Recipe read = recipe();
  const auto dataset = open_dataset(photos, read.data.decoding);
  if (dataset->size() < batch) fail("{} has fewer than {} images", photos.string(), batch);
  BadImages bad;
  const Sampling first{
      .batch_size = batch, .views = kFullViews, .end_step = 1, .defers_color_augments = true};
  return Loader(training_batches(*dataset, read.data.augment, first, bad), 4).next();
}

std::filesystem::path photos_for(const Site& site) {
  if (const char* own = std::getenv("PHOTOS")) return own;
  return generate_images(site.work / "photos", site.pick(4096, 32, 8), {375, 500});
}

}  // namespace passl::test
