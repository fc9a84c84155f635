#pragma once

#include <string>

#include "data/dataset.h"
#include "tests/checks/numbers.h"

/// Helpers that make images and image files for tests, and that summarise datasets.
namespace passl::test {

/// Returns every value as it is stored, in the order [height, width, channels].
Values pixels_of(ImageView image);
/// Makes an image of random bytes.
Image noise_image(Size size, PixelType type, uint64_t seed);

/// Decodes a file and converts it to 8-bit RGB, through the two functions that the loader calls.
Image decode_rgb(std::string_view file);
/// Fetches a whole image from a dataset and converts it to 8-bit RGB.
Image read_rgb(const Dataset& dataset, int64_t index);

/// Returns a square 16-bit PGM file, and calls `value` once for each pixel.
std::string deep_picture(int side, const std::function<int()>& value);

/// Returns the content of one of the files that tools/oracle/files.py made.
std::string sample_file(const std::string& name);

/// Returns the name of each image's class, or "" for an image without a label.
std::vector<std::string> classes_of(const Dataset& dataset);
/// Returns the dataset's warnings about the files that it leaves out.
std::string omitted_from(const Dataset& dataset);
void write_pack(const Dataset& dataset, const std::string& path);

}  // namespace passl::test
