#pragma once

#include <string>

#include "data/dataset.h"
#include "tests/checks/numbers.h"

namespace passl::test {

/// Every value, as it is stored.
Values pixels_of(ImageView image);
/// Random bytes.
Image noise_image(Size size, PixelType type, uint64_t seed);

/// A 16-bit PGM file, whose values `value` gives one after another.
std::string deep_picture(int side, const std::function<int()>& value);

/// The content of a file from tools/oracle/files.py.
std::string sample_file(const std::string& name);

/// The name of each image's class; empty for one without a label.
std::vector<std::string> classes_of(const Dataset& dataset);
/// What it says of the files that it leaves out.
std::string omitted_from(const Dataset& dataset);
void write_pack(const Dataset& dataset, const std::string& path);

}  // namespace passl::test
