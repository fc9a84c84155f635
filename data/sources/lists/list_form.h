#pragma once

#include <filesystem>
#include <string>
#include <vector>

/// Works out how a list of images is laid out. The form follows from the text of the list's first
/// rows alone, so a list is read in the same way whichever of its files exist.
namespace passl {

struct ListForm {
  /// A character, or one of the special separators of TableRows.
  char separator = '\n';
  /// The number of rows of titles and header, not counting empty rows and comments.
  int64_t leading_rows = 0;
  std::vector<std::string> header{};  // each column's heading, or empty if there is no header
  size_t path_column = 0;
  /// The columns that may hold the labels. If there are several, the user must choose.
  std::vector<size_t> label_columns{};
  /// Whether another column names images too, such as their masks.
  bool has_other_images = false;
  /// Whether any of the first paths has an image's ending.
  bool has_image_endings = false;
  /// The cells of the path column in the first rows after the header.
  std::vector<std::string> first_paths{};
  std::vector<std::string> first_row{};  // all of its cells, as an example for messages
};

/// Applies the rules in docs/data.md. Any text has a form, so it is for the caller to check that
/// the paths lead to files.
ListForm find_list_form(const std::filesystem::path& path, int reader_version);

}  // namespace passl
