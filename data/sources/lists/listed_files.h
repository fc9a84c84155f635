#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/sources/lists/list_form.h"

/// Finds the files that the cells of a list name.
namespace passl {

/// Says why a path that was written on Windows may lead nowhere here. Returns null for any other.
const char* foreign_spelling(std::string_view cell);
bool is_utf8(std::string_view text);

class ListedFiles {
 public:
  /// Finds the folder that relative paths start from, by the rules in docs/data.md. `root` is the
  /// user's choice, or empty. Refuses a list whose first files are nowhere, or in several places.
  ListedFiles(const std::filesystem::path& list, const ListForm& form, const std::string& root);

  const std::filesystem::path& base() const { return base_; }
  bool has_file(std::string_view path) const;
  /// Returns the cell as a path. If the list holds ids, that has the ending of the cell's file.
  std::string path_in(std::string_view cell) const;

 private:
  std::filesystem::path base_;
  std::string ending_;  // that most files have; empty unless the list holds ids
};

}  // namespace passl
