#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/graph/tensor_type.h"
#include "core/support/files.h"

/// Writes features in NumPy's .npy format.
namespace passl {

/// Streams rows into a float32 array whose first axis counts them. The file appears only when it is
/// committed. The constructor refuses a file that another process is writing.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, Shape row_shape);

  void append(std::span<const float> row);
  void commit();
  int64_t rows() const { return rows_; }

 private:
  AtomicFile file_;
  Shape row_shape_;
  int64_t rows_ = 0;
};

/// Returns the number of rows in the file if an NpyWriter wrote it, and nothing otherwise.
std::optional<int64_t> rows_of_our_npy(const std::filesystem::path& path);

}  // namespace passl
