#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "recipe/data_settings.h"
#include "recipe/device_choice.h"
#include "recipe/model_card.h"
#include "recipe/parallelism.h"
#include "train/settings.h"

/// Reads a recipe into typed settings, and resolves its `auto` values. docs/recipes.md describes
/// the keys.
namespace passl {

/// The facts about the data and the machine to which `auto` values are fitted. The defaults let a
/// recipe be checked before its data is opened.
struct Circumstances {
  int64_t images = int64_t{1} << 31U;
  int typical_side = 224;  // the shorter side of a typical image, in pixels
  bool fast_bf16 = false;  // whether the CPU has bf16 instructions, which decides `precision: auto`
  int cores = 1;
  GpuFinder find_gpus{};
  PixelFacts pixels{};
  size_t host_memory = 0;  // this rank's share, in bytes
  /// False for a command that does not train, so the batch and the method need not suit the data.
  bool takes_steps = true;
  int64_t classes = 2;  // 0 if the images have no labels
  TeacherOpener open_teacher{};
};

/// The weight files that a new run starts from. A path is empty if the recipe gives none.
struct StartSettings {
  std::string pretrained{};  // supplies the backbone
  std::string load{};        // supplies the whole model

  bool has_weights() const { return !pretrained.empty() || !load.empty(); }
};

/// How the work of a step is divided. These settings change only time and memory.
struct LayoutSettings {
  int64_t micro_batch_size = 0;          // 0 means as many images as fit the memory
  size_t memory_limit = 0;               // bytes for each rank; 0 means its share of the device
  std::optional<Recompute> recompute{};  // if empty, memory fitting chooses
  Parallelism parallel{};
  bool shards_optimizer = false;
  double timeout = 0;  // the seconds that a rank waits for the others
};

/// What a run writes, and how often. The intervals are in steps.
struct OutputSettings {
  std::string folder{};
  int64_t log_every = 1;
  int64_t checkpoint_every = 0;  // 0 means after each epoch, and every 30 minutes
  int64_t kept_checkpoints = 1;
  int64_t validate_every = 0;  // 0 means never
  bool reports = true;         // whether to write report.html and TensorBoard's events
};

struct Recipe {
  DataSettings data{};
  TrainingSettings training{};
  StartSettings start{};
  Clock clock{};
  int64_t end_step = 0;  // the end of the last epoch, or `max_steps` if that comes first
  uint64_t seed = 0;
  DeviceChoice device{};
  LayoutSettings layout{};
  OutputSettings output{};

  /// Every key with its final value, as config.yaml holds them. A layout key that was `auto` stays
  /// `auto`, so that another machine fits it again.
  Setting resolved{};
  /// What was chosen or overruled on the user's behalf, in the order of reading.
  std::vector<Decision> decisions{};
  /// The dotted paths of the keys and sections that change only time, memory or bookkeeping, and
  /// that may therefore change on resume.
  std::set<std::string> layout_keys{};
};

/// Replaces the method's defaults with those for the recipe's backbone and for its starting
/// weights, as `read_recipe` does first. Each choice is added to `decisions`.
Setting with_fitting_defaults(const Setting& composed, std::vector<Decision>& decisions);

/// Reads every key of `composed`, and refuses bad values and unknown keys. It must already hold
/// its defaults and overrides: see `complete` in recipe/composition.h.
Recipe read_recipe(const Setting& composed, const Circumstances& circumstances);

}  // namespace passl
