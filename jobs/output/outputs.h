#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "data/dataset.h"

/// Protects existing files from the commands' output flags. A file is replaced only if it is an
/// earlier output of the same kind, and is not an input of the command.
namespace passl {

enum class OutputKind : uint8_t {
  backbone,
  classifier,
  backbone_or_classifier,
  onnx,
  pickle,
  features,
  preview,
  pack,  // never replaced, because it may be the only copy of its images
  scores,
  confusion,
  predictions,
  comparison_page,
  labels,  // never replaced, because people correct the labels in it
  findings,
  exploration_page,
};

/// Returns the absolute path of an output, and creates its folder. Throws InputError, naming
/// `flag`, if a file is there that must not be replaced.
std::filesystem::path claim_output(const std::string& path, OutputKind kind,
                                   const char* flag = "--output");

/// Refuses an output that is one of a model's `files`, or one of those that a run keeps.
void refuse_if_model(const std::filesystem::path& output,
                     const std::vector<std::filesystem::path>& files, const char* flag);

/// Refuses an output that is one of the `paths` that the dataset was opened from, or one of its
/// images.
void refuse_if_input(const std::filesystem::path& output, const std::string& paths,
                     const Dataset& dataset);

}  // namespace passl
