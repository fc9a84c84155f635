// Reads Python's pickle format as plain data, so that opening a stranger's file runs none of its
// code.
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
  /// The content of a text. For a name or a call, it is the function's or the class's name, without
  /// its module.
  std::string_view bytes{};
  /// The items of a sequence or of a persistent id, or the arguments of a call.
  std::vector<const Pickled*> items{};
  /// The keys and values of a dictionary, or of a call that makes one.
  std::vector<std::pair<const Pickled*, const Pickled*>> entries{};
  /// What Python would pass to the object's __setstate__, or null.
  const Pickled* state = nullptr;

  /// Returns an item, or an empty object of the kind `other` if there is no such item.
  const Pickled& operator[](size_t index) const;
};

/// Reads pickles of protocols 2 to 5, one after another.
class PickleReader {
 public:
  /// `bytes` and the reader must outlive the objects that it returns. `source` names the file in
  /// messages.
  PickleReader(std::string_view bytes, std::string source)
      : rest_(bytes), source_(std::move(source)) {}

  /// Reads the next pickle, and returns its top-level object.
  const Pickled& next();
  /// Every object that has been read so far.
  const std::deque<Pickled>& objects() const { return objects_; }
  /// Consumes the next `count` raw bytes.
  std::string_view take(uint64_t count);
  /// Consumes a little-endian integer of `width` bytes.
  uint64_t take_unsigned(size_t width);

  [[noreturn]] void damaged(std::string_view how) const;

 private:
  class Machine;

  std::string_view rest_;
  std::string source_;
  std::deque<Pickled> objects_;
};

}  // namespace passl
