#pragma once

#include <filesystem>
#include <string>

#include "core/distributed/process_group.h"
#include "core/runtime/backend.h"

/// A run's cudnn-engines.json (docs/formats.md). A timing may come out differently each time, so a
/// resumed run must be told which engines won if it is to continue bit for bit.
namespace passl {

/// Gives the back end what this rank chose when the run was last started, if anything.
void adopt_saved_engines(const std::filesystem::path& file, int rank, Backend& backend);

/// The file's text, or nothing if the back end times no engines. All ranks must call it together.
std::string gather_engines(const Backend& backend, ProcessGroup& process_group);

}  // namespace passl
