#pragma once

#include <string>

namespace passl {

/// Of OpenCV and the codecs, for people.
std::string image_library_versions();

}  // namespace passl
