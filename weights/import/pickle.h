#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace passl {

/// A Python object, as a pickle describes it. Nothing is imported and nothing is called: a call is
/// only a record of a name and its arguments.
struct Pickled {
  enum Kind : uint8_t { other, integer, text, sequence, dictionary, name, call, persistent };

  Kind kind = other;
  int64_t number = 0;
  std::string_view
      bytes{};  // of a text; of a name or a call, the function's or class's name without its module
  std::vector<const Pickled*> items{};  // of a sequence or a persistent id; a call's arguments
  std::vector<std::pair<const Pickled*, const Pickled*>>
      entries{};  // of a dictionary, or of a call that makes one
  const Pickled* state = nullptr;

  /// An `other` if there is no such item.
  const Pickled& operator[](size_t index) const;
};

/// Reads pickles of protocols 2 to 5, one after another.
class PickleReader {
 public:
  /// `bytes` and the reader must outlive what it returns. `source` is for messages.
  PickleReader(std::string_view bytes, std::string source)
      : rest_(bytes), source_(std::move(source)) {}

  const Pickled& next();
  /// All that it has read so far.
  const std::deque<Pickled>& objects() const { return objects_; }
  /// The bytes that follow.
  std::string_view take(uint64_t count);
  uint64_t take_unsigned(size_t width);

  [[noreturn]] void damaged(std::string_view how) const;

 private:
  class Machine;

  std::string_view rest_;
  std::string source_;
  std::deque<Pickled> objects_;
};

}  // namespace passl
