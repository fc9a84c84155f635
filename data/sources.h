#pragma once

#include <filesystem>

#include "data/dataset.h"

/// The kinds of dataset behind open_dataset.
namespace passl {

/// Every image below `root`, in byte order of their paths. If all lie in subfolders, the first
/// level of those gives the classes.
std::unique_ptr<const Dataset> open_folder(const std::filesystem::path& root);

/// MNIST's format, gzipped or not. Labels are looked for beside it.
std::unique_ptr<const Dataset> open_idx(const std::filesystem::path& path);

/// Noise images of 224 px.
std::unique_ptr<const Dataset> make_synthetic(int64_t count);

}  // namespace passl
