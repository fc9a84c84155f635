#pragma once

#include <filesystem>

#include "data/image.h"

/// Judges tiles, and saves them without loss.
namespace passl {

/// Returns the largest standard deviation of any colour channel, in stored values. Missing values
/// do not count.
double contrast_of(ImageView tile);

/// Writes 8-bit grey or RGB as `stem`.png, and anything else as `stem`.tif. Returns the ending.
std::string save_tile(const std::filesystem::path& stem, ImageView tile);

}  // namespace passl
