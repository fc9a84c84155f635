#pragma once

#include <filesystem>

#include "data/image.h"

/// Generates labelled image files, so that the check needs no dataset.
namespace passl::test {

constexpr int kTextures = 4;

/// Fills `folder` with JPEG files, unless an earlier part has, and returns it. There is a subfolder
/// for each of kTextures kinds of texture. Each image has its own brightness, period and slant, and
/// each of its channels is moved by up to `tint` levels. With a faint tint, a network must learn
/// shapes to tell the images apart, and so comes to tell the classes apart too.
std::filesystem::path generate_images(const std::filesystem::path& folder, int count, Size size,
                                      double tint = 8);

}  // namespace passl::test
