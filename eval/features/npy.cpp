#include "eval/features/npy.h"

#include <sstream>

#include <fmt/core.h>

namespace passl {

namespace {

/// Formats a header of version 1.0. It is always 128 bytes long, so that it can be overwritten once
/// the rows are counted. NumPy puts a comma before the closing brace and we do not, which is how we
/// tell our files from its own.
std::string npy_header(int64_t rows, int64_t columns) {
  const std::string fields =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + fmt::format("{:<117}\n", fields);
}

}  // namespace

std::optional<int64_t> rows_of_our_npy(const std::filesystem::path& path) {
  const std::string header = read_start(path, 128);
  int64_t rows = 0;
  int64_t columns = 0;
  char comma = 0;
  std::istringstream(header.substr(header.find('(') + 1)) >> rows >> comma >> columns;
  return header == npy_header(rows, columns) ? std::optional(rows) : std::nullopt;
}

NpyWriter::NpyWriter(const std::filesystem::path& path, int64_t columns)
    : file_(path, FileLock::give_up), columns_(columns) {
  file_.write(npy_header(0, columns));
}

void NpyWriter::append(std::span<const float> row) {
  file_.write(std::as_bytes(row));
  ++rows_;
}

void NpyWriter::commit() {
  file_.rewind();
  file_.write(npy_header(rows_, columns_));
  file_.commit();
}

}  // namespace passl
