// Reads and writes the safetensors format: a length, a JSON header, and the tensors' little-endian
// bytes. Files that are written here also carry a checksum in their metadata (docs/formats.md).
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/graph/tensor_type.h"

namespace passl {

using Metadata = std::map<std::string, std::string>;

/// Whether the metadata marks its file as one of our checkpoints.
bool is_ours(const Metadata& metadata);

/// A tensor to write. Its bytes are asked for when needed, so only one is in memory at a time.
struct TensorToWrite {
  std::string name;
  TensorType type;
  std::function<std::vector<std::byte>()> bytes;
};

/// Writes the file atomically: `path` keeps its old content until the new content is complete.
void write_safetensors(const std::filesystem::path& path, std::vector<TensorToWrite> tensors,
                       Metadata metadata);

/// An open file, whose tensors are read on demand.
class SafetensorsFile {
 public:
  /// Checks the structure, and the checksum of a checkpoint. Throws InputError for any fault.
  explicit SafetensorsFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const Metadata& metadata() const { return metadata_; }
  std::vector<std::string> names() const;
  /// The result is not present() if there is no such tensor, or if we lack its element type.
  TensorType type(const std::string& name) const;
  std::vector<std::byte> read(const std::string& name) const;

  /// Refuses the file for a reason that its reader found.
  [[noreturn]] void damaged(std::string_view reason) const;

 private:
  struct Entry {
    TensorType type;
    size_t offset;  // from the start of the file
  };

  void parse_header(const std::string& header, size_t file_size);
  void read_at(size_t offset, std::span<std::byte> bytes) const;

  std::filesystem::path path_;
  std::shared_ptr<std::FILE> file_;  // held open, since a running trainer may replace the path
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace passl
