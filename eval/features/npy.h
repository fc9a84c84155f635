#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/support/files.h"

namespace passl {

/// Streams rows into a NumPy .npy file of float32, which appears when it is committed. Refuses
/// a file that another program is writing.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, int64_t columns);

  void append(std::span<const float> row);
  void commit();
  int64_t rows() const { return rows_; }

 private:
  AtomicFile file_;
  int64_t columns_;
  int64_t rows_ = 0;
};

/// Nothing unless an NpyWriter wrote that file.
std::optional<int64_t> rows_of_our_npy(const std::filesystem::path& path);

}  // namespace passl
