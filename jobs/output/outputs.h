#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "data/dataset.h"

/// The one rule for the files that commands are told to write: a file is replaced only if it is one
/// of ours, of the same kind, and no input of the command.
namespace passl {

enum class OutputKind : uint8_t {
  backbone,
  onnx,
  pickle,
  features,
  preview,
  pack,  // never replaced: it may be the only copy of its images
  scores,
  confusion,
  predictions,
};

/// Returns the absolute path, and makes its folder. Throws InputError if the rule forbids it.
std::filesystem::path claim_output(const std::string& path, OutputKind kind,
                                   const char* flag = "--output");

/// Refuses an output that is among the data: `paths` as open_dataset took them, or an image.
void refuse_if_input(const std::filesystem::path& output, const std::string& paths,
                     const Dataset& dataset);

}  // namespace passl
