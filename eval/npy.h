#pragma once

#include <cstdint>
#include <span>

#include "core/files.h"

namespace passl {

/// Streams rows into a NumPy .npy file of float32, which appears when it is committed.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, int64_t columns);

  void append(std::span<const float> row);
  void commit();
  int64_t rows() const { return rows_; }

 private:
  void write_header();

  AtomicFile file_;
  int64_t columns_;
  int64_t rows_ = 0;
};

}  // namespace passl
