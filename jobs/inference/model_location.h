#pragma once

#include <string>

#include "weights/public/model_files.h"

/// Turns the name of a MODEL (docs/weights.md) into files on this machine.
namespace passl {

/// Finds a run's checkpoint, the model in a folder, or a single file. A model on the hub is
/// downloaded unless it is in the cache. Any number of ranks may call this at once.
ModelFiles locate_model(const std::string& name);

/// Whether the file was saved by this program, even if its metadata has been damaged since.
bool claims_to_be_ours(const WeightFile& file);

}  // namespace passl
