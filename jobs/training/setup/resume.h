#pragma once

#include <filesystem>
#include <string>

#include "jobs/training/setup/run_folder.h"
#include "recipe/recipe.h"
#include "weights/checkpoint.h"

/// What --resume needs: the checkpoint to continue from, and a recipe that agrees with it.
namespace passl {

/// A whole training state, open and checksummed.
struct ResumePoint {
  Checkpoint checkpoint;
  /// Whether this is a file in earlier/ that was taken because last.safetensors was damaged or
  /// gone.
  bool is_fallback = false;

  /// Whether the user named one of the files in a run's earlier/ folder.
  bool is_named_earlier_state() const;
  /// Returns the folder of the run that wrote the checkpoint, which need not be the output folder.
  std::filesystem::path run_folder() const;
  /// Whether this is the newest whole state of `folder`, so that the run can continue there.
  bool is_newest_in(const RunFolder& folder) const;
  /// Returns the resolved recipe that the checkpoint stores, which has no layout keys.
  Setting recipe() const;
  /// Returns the loss of the checkpoint's last step.
  double loss() const;
};

/// Opens the newest of a folder's states that is whole, and warns of any that it passes over.
ResumePoint open_newest_state(const RunFolder& folder);
/// Opens the argument of --resume, which is a run's folder or a checkpoint.
ResumePoint open_named_state(const std::string& path);

/// Refuses to continue from `resume` in a folder that holds another run, or a later state.
void check_resumes_in_place(const ResumePoint& resume, const RunFolder& folder);

/// Returns the recipe of a run that ended before its first save, and so has to start again. Refuses
/// a folder whose results show that its state has been lost.
Setting recipe_of_unsaved_run(const RunFolder& folder);

/// Reads `given` with the `auto` values that the `earlier` run chose. Refuses it if it then differs
/// from that run's recipe in a key that changes the result.
Recipe continue_recipe(const Setting& given, const Setting& earlier,
                       const Circumstances& circumstances);

}  // namespace passl
