#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "jobs/output/metrics.h"
#include "jobs/training/setup/run_folder.h"
#include "recipe/recipe.h"
#include "weights/checkpoint.h"

namespace passl {

struct TrainRequest {
  std::string config{};  // may be empty when resuming
  std::vector<std::string> overrides{};
  std::string data{};
  std::string output{};
  /// A checkpoint, or an empty string for whatever the output folder holds.
  std::optional<std::string> resume{};
  bool dry_run = false;
  std::string pretrained{};
  std::string load{};
  bool evaluate_only = false;
  bool no_cuda = false;
  std::optional<int64_t> validate_every{};
  bool ends_with_probes = true;  // if the recipe has data.val
  bool profiles = false;
  /// Whether SIGINT, SIGTERM, SIGUSR1 and SIGHUP stop it. A program that has its own handlers can
  /// use an Interruption, which is let through once the run has saved.
  bool handles_signals = true;
  /// For a single process: sees each step's figures, and returns whether to go on.
  std::function<bool(const Metrics&)> on_step{};

  bool writes() const { return !dry_run && !evaluate_only; }
};

/// A request, checked and resolved. Making one changes nothing on disk.
struct RunSetup {
  Recipe recipe;
  std::shared_ptr<const Dataset> dataset;
  std::unique_ptr<RunFolder> folder;
  std::optional<Checkpoint> checkpoint;   // to continue from
  std::vector<std::string> departures{};  // from PASSL, if the recipe is in its form
  bool has_fallen_back = false;           // to one of the folder's earlier checkpoints
  bool range_misfits = false;             // as model_metadata takes it
  std::string content_digest{};           // of the dataset
};

/// Only the first rank locks the folder.
RunSetup set_up_run(const TrainRequest& request, const ProcessGroup::Place& place = {});

/// The folder of the run whose checkpoint is continued. It need not be the output folder.
std::filesystem::path folder_to_continue(const RunSetup& setup);

/// Refuses ranks that have read different recipes, data or checkpoints.
void check_ranks_agree(const RunSetup& setup, ProcessGroup& process_group);

/// What a checkpoint must record for set_up_run to recognise its run.
Metadata run_identity(const RunSetup& setup);

}  // namespace passl
