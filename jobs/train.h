#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/settings/setting.h"
#include "data/hints.h"
#include "jobs/datasets/data_counts.h"
#include "jobs/output/metrics.h"
#include "jobs/probing/probe_scores.h"

/// The public C++ interface to training: what `passl_train` does, as one function. This header is
/// installed, so it declares only plain data.
namespace passl {

/// Where a run's weights come from. If nothing is set, they are drawn from the recipe's seed.
struct TrainStart {
  /// `--resume`: a checkpoint or a run's folder. An empty string continues the run in the output
  /// folder, or starts it if there is none.
  std::optional<std::string> resume{};
  std::string pretrained{};  // `--pretrained`: a file with a backbone
  std::string load{};        // `--load`: a file with a whole model, heads included
};

/// What the job does in place of plain training, or in addition to it.
struct TrainMode {
  bool dry_run = false;          // `--dry-run`: resolve the recipe and plan the step
  bool evaluate_only = false;    // `--evaluate-only`: score the starting weights on data.val
  bool profiles = false;         // `--profile`: time each operation
  bool ends_with_probes = true;  // probe the trained backbone, if the recipe has data.val

  /// `--devices`: a dry run lists the layouts for this many.
  std::optional<int64_t> devices{};
  /// `--device-memory`: they are GPUs of this many GB. With 0, they are like the run's own device.
  double device_gb = 0;

  /// Whether the job takes steps. Only such a job writes to the output folder.
  bool trains() const { return !dry_run && !evaluate_only; }
};

/// Two flags of PASSL's own command line. Each stands for an override of one recipe key.
struct PasslFlags {
  bool no_cuda = false;                   // `--no-cuda`: device=cpu
  std::optional<int64_t> val_interval{};  // `--val-interval`: validate_every, in epochs
};

/// How the calling program watches a run and stops it.
struct TrainHooks {
  /// Whether SIGINT, SIGTERM, SIGUSR1 and SIGHUP make the run save and return. Turn it off if the
  /// program has its own handlers.
  bool handles_signals = true;
  /// Receives each step's figures, and returns whether to continue. If it throws, the run saves
  /// first and then rethrows. It is meant for runs of a single process.
  std::function<bool(const Metrics&)> on_step{};
};

/// The arguments of `passl_train`.
struct TrainRequest {
  std::string config{};                  // a recipe file; may be empty when resuming
  std::vector<std::string> overrides{};  // each is "KEY=VALUE", as after `-o`
  std::string data{};                    // replaces the recipe's data.train
  std::string output{};                  // replaces the recipe's output_dir
  TrainStart start{};
  TrainMode mode{};
  PasslFlags passl_flags{};
  TrainHooks hooks{};
  DataHints hints{};  // each one that is given replaces the recipe's
};

/// One stage of a pipeline, and the memory of its first rank.
struct StageSummary {
  std::string layers{};  // for instance "layer3.1 to layer4.2 and the heads"
  size_t state_bytes = 0;
  size_t activation_bytes = 0;
};

/// One way to divide a step among some devices. The sizes are the largest of any rank's.
struct LayoutOption {
  int tensor_ranks = 1;
  int stages = 1;
  int replicas = 1;
  bool shards_optimizer = false;
  int64_t micro_batch_size = 0;
  size_t memory_bytes = 0;
  size_t sent_bytes = 0;
  double idle_share = 0;
  bool fits = false;
};

/// How the work was divided. The sizes are those of the rank that returns the summary.
struct LayoutSummary {
  int ranks = 1;
  int64_t micro_batch_size = 0;
  size_t memory_bytes = 0;              // state and activations together
  size_t sent_bytes = 0;                // to other ranks, in one step
  std::vector<StageSummary> stages{};   // empty unless the run is a pipeline
  double idle_share = 0;                // the part of a step that a stage is expected to wait
  std::vector<LayoutOption> options{};  // what a dry run found for TrainMode::devices
};

/// One of a run's backbones, scored by a linear probe on held-out images.
struct JudgedBackbone {
  std::string file{};
  int64_t step = 0;
  Score linear_top1{};
  /// These two are differences on the same images. `verdict_of` says whether one is better, worse
  /// or unclear.
  Score versus_start{};
  std::optional<Score> versus_teacher{};
};

/// What a run achieved, compared with what it began with.
struct Verdict {
  int64_t images = 0;  // that were scored
  Score start{};
  std::optional<Score> teacher{};  // of a frozen teacher, at the image size at which it taught
  JudgedBackbone last{};
  /// The backbone to use, which may be the last one or the start. It is chosen on other images than
  /// those that were scored, so the choice does not flatter its score.
  JudgedBackbone best{};
};

/// How well a classifier finds one class. The scores are in percent, and NaN if undefined.
struct ClassScores {
  std::string name{};
  int64_t images = 0;
  double precision = 0;
  double recall = 0;
};

/// A run's classifier, scored on images that it was not trained on.
struct ClassifierScores {
  std::string file{};  // which holds it with calibrated confidences; empty if it was not saved
  int64_t images = 0;
  Score top1{};
  std::vector<ClassScores> classes{};
};

/// A run's scores on data.val. All are empty if the recipe has none.
struct TrainScores {
  Metrics start{};                       // the validation at step 0
  Metrics latest{};                      // the last validation
  std::optional<ProbeScores> closing{};  // the probes that end the run
  std::optional<Verdict> verdict{};
  std::optional<ClassifierScores> classifier{};  // of a method that trains one
};

/// With an asynchronous parameter server, a gradient's staleness is the number of updates that the
/// weights took while it was being computed.
struct StalenessSummary {
  double mean = 0;
  int64_t max = 0;
  int64_t dropped_gradients = 0;  // those that were staler than parallel.max_staleness
};

/// The result of a run. `passl_train --json` prints the same figures.
struct TrainSummary {
  Setting recipe{};  // with every key resolved
  std::string output_dir{};
  int64_t steps = 0;  // that the saved state has taken, those before a resume included
  double loss = std::numeric_limits<double>::quiet_NaN();  // of the last step
  double images_per_s = 0;
  int64_t skipped_steps = 0;   // that changed nothing, because a value was not finite
  bool interrupted = false;    // it saved and stopped before its last step or its closing scores
  bool has_collapsed = false;  // the features stopped telling images apart
  DataCounts counts{};
  TrainScores scores{};
  LayoutSummary layout{};
  std::optional<StalenessSummary> staleness{};
};

/// Runs the request in this process, and reports its progress on standard error. A mistake in the
/// request throws InputError (core/support/error.h) before anything on disk is changed.
TrainSummary train(const TrainRequest& request);

}  // namespace passl
