// Lists the tensors in a file of weights, whichever program saved it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weights/safetensors.h"

namespace passl {

/// The tensors in a safetensors file, in either form of PyTorch's .pth, or in Paddle's pickle of
/// NumPy arrays. The format is recognised by the file's content.
struct WeightFile {
  struct Entry {
    std::string name;  // the keys of nested dictionaries are joined by dots
    Shape shape;
    std::function<std::vector<double>()> values;  // reads them, in row-major order
    bool is_from_paddle = false;                  // if so, a linear layer's weight is [in, out]
  };

  /// Makes an empty list, for tensors that are gathered from other lists.
  WeightFile() = default;
  explicit WeightFile(std::filesystem::path location);

  /// Returns null if there is no such tensor.
  const Entry* find(std::string_view name) const;

  std::filesystem::path path;
  std::vector<Entry> entries;  // a pickle's are in the order in which it has them
  Metadata metadata;
  std::shared_ptr<const SafetensorsFile> safetensors;  // null if the file has another format
};

}  // namespace passl
