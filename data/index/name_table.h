#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

/// Millions of paths in little memory: each is kept as what it does not share with the one before.
class NameTable {
 public:
  void add(std::string_view name);

  int64_t size() const { return size_; }
  /// Appends a name to `text`, which allocates nothing once that has grown.
  void append_to(std::string& text, int64_t index) const;
  std::string operator[](int64_t index) const;
  /// Of all the names, in order.
  uint64_t hash() const { return hash_; }

 private:
  static constexpr int64_t kBlock = 16;

  std::vector<std::string> blocks_;  // of: bytes shared, the rest, and a zero byte
  std::string last_;
  int64_t size_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace passl
