#include "eval/npy.h"

#include <fmt/core.h>

namespace passl {

NpyWriter::NpyWriter(const std::filesystem::path& path, int64_t columns)
    : file_(path), columns_(columns) {
  write_header();
}

// Version 1.0, always 128 bytes, so that it can be written again once the rows are counted.
void NpyWriter::write_header() {
  file_.write(std::string_view("\x93NUMPY\x01\x00\x76\x00", 10));
  const std::string fields = fmt::format(
      "{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows_, columns_);
  file_.write(fmt::format("{:<117}\n", fields));
}

void NpyWriter::append(std::span<const float> row) {
  file_.write(std::as_bytes(row));
  ++rows_;
}

void NpyWriter::commit() {
  file_.rewind();
  write_header();
  file_.commit();
}

}  // namespace passl
