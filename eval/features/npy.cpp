#include "eval/features/npy.h"

#include <sstream>

#include <fmt/core.h>

namespace passl {

namespace {

/// Formats a header of version 1.0. It is always 128 bytes long, so that it can be overwritten once
/// the rows are counted. NumPy puts a comma before the closing brace and we do not, which is how we
/// tell our files from its own.
std::string npy_header(int64_t rows, const Shape& row_shape) {
  std::string shape = std::to_string(rows);
  for (const int64_t length : row_shape) shape += fmt::format(", {}", length);
  const std::string fields =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({})}}", shape);
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + fmt::format("{:<117}\n", fields);
}

}  // namespace

std::optional<int64_t> rows_of_our_npy(const std::filesystem::path& path) {
  const std::string header = read_start(path, 128);
  int64_t rows = 0;
  std::istringstream numbers(header.substr(header.find('(') + 1));
  numbers >> rows;
  Shape row_shape;
  for (int64_t length = 0; numbers.get() == ',' && numbers >> length;) row_shape.push_back(length);
  return header == npy_header(rows, row_shape) ? std::optional(rows) : std::nullopt;
}

NpyWriter::NpyWriter(const std::filesystem::path& path, Shape row_shape)
    : file_(path, FileLock::give_up), row_shape_(std::move(row_shape)) {
  file_.write(npy_header(0, row_shape_));
}

void NpyWriter::append(std::span<const float> row) {
  file_.write(std::as_bytes(row));
  ++rows_;
}

void NpyWriter::commit() {
  file_.rewind();
  file_.write(npy_header(rows_, row_shape_));
  file_.commit();
}

}  // namespace passl
