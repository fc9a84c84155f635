#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Stores millions of paths in little memory.
namespace passl {

/// A list of names with front coding: each name is stored without the prefix that it shares with
/// the one before. Every sixteenth is stored whole, so that a look-up decodes at most sixteen.
class NameTable {
 public:
  void add(std::string_view name);

  int64_t size() const { return size_; }
  /// Appends the name at `index` to `text`. A caller that reuses `text` avoids allocating.
  void append_to(std::string& text, int64_t index) const;
  std::string operator[](int64_t index) const;
  /// Returns a hash of all the names, in order.
  uint64_t hash() const { return hash_; }

 private:
  static constexpr int64_t kBlock = 16;

  /// Each name in a block is one byte for the length of the shared prefix, the rest of the name,
  /// and a zero byte.
  std::vector<std::string> blocks_;
  std::string last_;
  int64_t size_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace passl
