#pragma once

#include <string>

/// Reports the versions of the image libraries.
namespace passl {

/// Returns one line for people to read, with the versions of OpenCV, libjpeg-turbo, libpng and
/// libtiff.
std::string image_library_versions();

}  // namespace passl
