#pragma once

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

/// Helpers that take apart the paths within a folder or a shard, in which "/" separates folders.
namespace passl {

inline std::string_view stem_of(std::string_view path) { return path.substr(0, path.rfind('.')); }

/// Returns WebDataset's key for a sample, which is the path up to the first dot of the file's name.
inline std::string_view key_of(std::string_view path) {
  return path.substr(0, path.find('.', path.rfind('/') + 1));
}

/// Returns the runs of letters in a name, in lower case. "Train_Masks2" gives "train" and "masks".
inline std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

inline bool is_any_of(std::string_view word, std::initializer_list<std::string_view> these) {
  return std::ranges::find(these, word) != these.end();
}

inline bool has_word(std::string_view name, std::initializer_list<std::string_view> these) {
  return std::ranges::any_of(words_in(name),
                             [&](const std::string& word) { return is_any_of(word, these); });
}

}  // namespace passl
