#pragma once

#include <filesystem>
#include <string>

#include "core/distributed/process_group.h"
#include "core/runtime/backend.h"

/// Reads and writes a run's cudnn-engines.json (docs/formats.md). cuDNN's engines are chosen by
/// timing them, which may come out differently each time, and different engines round differently.
/// So a resumed run must be told which ones won, if it is to continue bit for bit.
namespace passl {

/// Gives the back end the engines that `rank` chose when the run was last started. It does nothing
/// if there is no such file.
void adopt_saved_engines(const std::filesystem::path& file, int rank, Backend& backend);

/// Returns the file's text, which is empty if the back end times no engines. All ranks must call
/// it.
std::string gather_engines(const Backend& backend, ProcessGroup& process_group);

}  // namespace passl
