#pragma once

#include <functional>
#include <string>

#include "data/dataset.h"

/// Reads a whole dataset on several threads, and delivers the images in order.
namespace passl {

/// One image that was read, and the buffers that hold it.
struct ReadResult {
  int64_t index = 0;  // in the dataset
  Image buffer;       // what the dataset decodes into
  Image converted;    // free for `process` to use
  ImageView image;    // valid only if `fault` is empty
  std::string fault;  // why the image could not be read
};

/// Fetches each image and calls `process` on it, on `threads` threads. A BadImage from either step
/// becomes the result's `fault`. Then `use` gets every result on the calling thread, in order.
void read_in_parallel(const Dataset& dataset, int threads,
                      const std::function<void(ReadResult&)>& process,
                      const std::function<void(int64_t index, const ReadResult&)>& use);

}  // namespace passl
