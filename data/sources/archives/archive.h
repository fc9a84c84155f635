#pragma once

#include <functional>

#include "data/sources/sources.h"

/// What tar and zip archives share: an index of their members, and the dataset over it.
namespace passl {

struct ArchivedFile {
  std::string name;
  int64_t place = 0;  // whatever the format's MemberReader needs to find the bytes
  int64_t size = 0;
  std::string label{};  // if the file is a sidecar
};

/// A larger sidecar is not read for a label.
constexpr int64_t kLargestSidecar = 1 << 20;

/// Whether the member, or a folder above it, is hidden or was left by an operating system.
bool is_hidden_member(const std::string& name);

/// Appends four zero-terminated fields, which is the form in which an IndexCache keeps them.
void append_to_index(const ArchivedFile& file, std::string& index);

/// Returns the first `size` bytes of a member, which stay valid until the thread's next call. Any
/// thread may call it. Throws BadImage.
using MemberReader = std::function<std::string_view(int64_t place, int64_t size)>;

SourcePart open_archive(const std::filesystem::path& path, std::string_view index,
                        const Decoding& decoding, MemberReader read);

}  // namespace passl
