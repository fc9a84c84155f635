#pragma once

#include <opencv2/core.hpp>

#include "data/image.h"

/// Wraps our images as cv::Mat without copying them. Include this only from source files of this
/// module, because OpenCV's headers are slow to compile.
namespace passl {

inline cv::Mat as_input(ImageView image) {
  // The loader's threads already fill the cores, so OpenCV's own thread pool would only compete
  // with them.
  [[maybe_unused]] static const bool single_threaded = (cv::setNumThreads(0), true);
  const Depth depth = image.type.depth;
  const int element = depth == Depth::u8 ? CV_8U : (depth == Depth::u16 ? CV_16U : CV_32F);
  return {image.size.height, image.size.width, CV_MAKETYPE(element, image.type.channels),
          const_cast<uint8_t*>(image.pixels), image.stride};
}

inline cv::Mat as_output(Image& image, Size size, PixelType type = {}) {
  image.reshape(size, type);
  return as_input(image.view());
}

}  // namespace passl
