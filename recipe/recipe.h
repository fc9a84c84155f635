#pragma once

#include <optional>
#include <string>

#include "data/augment/transform_list.h"
#include "recipe/device_choice.h"
#include "recipe/model_card.h"
#include "recipe/parallelism.h"
#include "train/optimizer/schedule.h"
#include "train/trainer.h"

namespace passl {

/// What `auto` values are fitted to. The defaults let a recipe be checked before its data is
/// opened.
struct Circumstances {
  int64_t images = int64_t{1} << 31U;
  int typical_side = 224;
  bool fast_bf16 = false;  // the one fact about the hardware that can change a result
  int cores = 1;
  GpuFinder find_gpus{};
  PixelFacts pixels{};
  size_t host_memory = 0;   // this rank's share
  bool takes_steps = true;  // if not, the batch and the method need not suit the data
  int64_t classes = 2;      // 0 if the images have no labels
};

/// A recipe read into typed settings (docs/recipes.md).
struct Recipe {
  std::string train_data;  // as open_dataset takes it
  std::string val_data;    // may be empty
  Decoding decoding;
  TransformList augment;
  TransformList preprocess;
  double unreadable_share = 0;     // the most that a run puts up with
  bool limits_unreadable = false;  // with a share of its own, and not the usual one
  size_t cache_bytes = 0;
  int loader_threads = 1;
  TrainingSettings training;
  DeviceChoice device;
  Clock clock;
  int64_t end_step = 0;
  uint64_t seed = 0;
  int64_t log_every = 1;
  int64_t checkpoint_every = 0;  // 0: after each epoch, and every 30 minutes
  std::string output_dir;
  int64_t micro_batch_size = 0;  // 0: as many as fit
  size_t memory_limit = 0;       // for each rank; 0: the device's
  bool shards_optimizer = false;
  double timeout = 0;  // in seconds, for a rank to wait for the others

  int64_t validate_every = 0;  // in steps; 0 for never
  std::string pretrained{};    // a backbone to start from
  std::string load{};          // a whole model to start from

  /// All keys with their final values. BatchPartition keys stay `auto` if they were.
  Setting resolved;
  std::vector<Decision> decisions;

  bool reports = true;  // in report.html, and to TensorBoard
  Parallelism parallel{};
  std::optional<Recompute> recompute{};  // none: if memory is short
  int64_t kept_checkpoints = 1;
};

/// `given` must have all its layers (recipe/layers.h).
Recipe read_recipe(const Setting& given, const Circumstances& circumstances);

/// The loader threads that suit a machine.
int default_loader_threads(int cores);

/// A twentieth; or in a small set five images, if those are at most a fifth.
double usual_unreadable_share(int64_t images);
int64_t most_unreadable(int64_t images, double share);

/// Whether a key changes only time, memory or bookkeeping, and so may change on resume.
bool is_layout_key(std::string_view path);

}  // namespace passl
