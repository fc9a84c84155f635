#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "weights/safetensors.h"

namespace passl {

/// The tensors in a file that any of several programs saved: safetensors, either form of PyTorch's
/// .pth, or Paddle's pickle of NumPy arrays. It is told by its content.
struct WeightFile {
  struct Entry {
    std::string name;  // the keys of nested dictionaries are joined by dots
    Shape shape;
    std::function<std::vector<double>()> values;  // row-major
    bool is_paddles = false;                      // then a linear layer's weight is [in, out]
  };

  explicit WeightFile(std::filesystem::path location);

  const Entry* find(std::string_view name) const;

  std::filesystem::path path;
  std::vector<Entry> entries;  // in the order of a pickle
  Metadata metadata;
};

}  // namespace passl
