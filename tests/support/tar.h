#pragma once

#include <numeric>
#include <string>

#include <fmt/core.h>

/// Builds tar archives byte by byte, so that tests can make odd and damaged ones.
namespace passl::test {

inline std::string tar_end() {
  std::string two_empty_blocks(1024, '\0');
  return two_empty_blocks;
}

/// Returns a header in GNU's format. `size` is the twelve bytes of the size field, and `extra` is
/// written from byte 386 on.
inline std::string tar_header(const std::string& name, const std::string& size, char kind,
                              const std::string& extra = "") {
  std::string header(512, '\0');
  const auto put = [&](size_t at, const std::string& text) {
    header.replace(at, text.size(), text);
  };
  put(0, name);
  put(124, size);
  put(148, std::string(8, ' ') + kind);
  put(257, "ustar  ");
  put(386, extra);
  put(148, fmt::format("{:06o}", std::accumulate(
                                     header.begin(), header.end(), 0U,
                                     [](unsigned sum, unsigned char byte) { return sum + byte; })) +
               '\0');
  return header;
}

inline std::string tar_member(const std::string& name, const std::string& content, char kind = '0',
                              const std::string& extra = "") {
  return tar_header(name, fmt::format("{:011o}", content.size()), kind, extra) + content +
         std::string(-content.size() % 512, '\0');
}

}  // namespace passl::test
