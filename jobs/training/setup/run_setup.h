#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/distributed/process_group.h"
#include "data/dataset.h"
#include "jobs/train.h"
#include "jobs/training/setup/resume.h"
#include "jobs/training/setup/run_folder.h"
#include "jobs/training/setup/starting_model.h"
#include "recipe/recipe.h"

/// Turns a request into everything that a run needs to know before it opens a device.
namespace passl {

/// A request that has been checked, with its recipe resolved against its data.
struct RunSetup {
  Recipe recipe{};
  std::shared_ptr<const Dataset> dataset{};   // the images that are trained on
  std::shared_ptr<const Dataset> held_out{};  // null unless data.holdout has kept some back
  std::vector<int32_t> held_out_groups{};
  std::unique_ptr<RunFolder> folder{};
  std::optional<ResumePoint> resume{};  // empty for a run that starts at step 0
  /// The starting weights from which the recipe took settings. It stays open so that it is
  /// read and checksummed only once.
  std::optional<StartingModel> weights{};
  /// If the recipe is in PASSL's form, each of these sentences names a way in which the run
  /// differs.
  std::vector<std::string> departures{};
  /// Whether the recipe's range of pixel values clips or flattens many of the training images.
  bool range_misfits = false;
  /// A digest of the images' content. It is empty for synthetic data, and if nothing is trained.
  std::string content_digest{};

  /// Whether the method trains a classifier on the labels.
  bool classifies() const { return recipe.training.method->classes() > 0; }
  /// Whether the run's step 0 had weights from a file, even if the run has been resumed since.
  bool began_pretrained() const { return recipe.start.has_weights(); }
};

/// Reads the recipe, the data and any checkpoint, and throws InputError if they do not fit
/// together. It writes nothing to the output folder, except that rank 0 locks it if it exists.
RunSetup set_up_run(const TrainRequest& request, const ProcessGroup::Place& place);

/// Returns the metadata that a checkpoint needs so that set_up_run can recognise its recipe and
/// its data.
Metadata run_identity(const RunSetup& setup);

}  // namespace passl
