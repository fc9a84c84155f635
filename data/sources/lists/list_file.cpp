// Reads a list of images, with their labels if it has any. The list's form comes from its text
// (list_form.h). The disk is consulted only to find the files (listed_files.h).

#include <algorithm>
#include <optional>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "data/sources/file_set.h"
#include "data/sources/lists/class_names.h"
#include "data/sources/lists/listed_files.h"
#include "data/sources/lists/table_rows.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

/// Returns the column with this heading, or else with this number from 1. Refuses any other.
size_t column_named(const std::string& list, const ListForm& form, const std::string& name) {
  const std::vector<std::string>& header = form.header;
  auto found = std::ranges::find(header, name);
  if (found == header.end()) found = std::ranges::find(header, lowercase(name), lowercase);
  if (found != header.end()) return found - header.begin();
  const size_t columns = std::max(header.size(), form.first_row.size());
  for (size_t column = 0; column < columns; ++column) {
    if (name == std::to_string(column + 1)) return column;
  }
  reject("{} has no column '{}'. {}", list, name,
         header.empty()
             ? fmt::format("Add a header, such as path,label,{}, or give a number from 1 to {}.",
                           name, columns)
             : "Its columns are " + as_valid_text(join(header)) + ".");
}

/// Says why the list gives no labels by itself.
std::string label_obstacle(const ListForm& form) {
  if (form.label_columns.empty()) return "it has no column of them; head one with the word label";
  std::vector<std::string> choices;
  for (const size_t column :
       std::span(form.label_columns).first(std::min<size_t>(8, form.label_columns.size()))) {
    const bool is_headed = column < form.header.size() && !form.header[column].empty();
    choices.push_back(
        is_headed ? form.header[column]
                  : fmt::format("{} (as in '{}')", column + 1,
                                column < form.first_row.size() ? form.first_row[column] : ""));
  }
  return fmt::format(
      "they could be in column {}; head one with the word label, or name it with --label-column",
      as_valid_text(join(choices, " or ")));
}

/// Collects the paths and labels from the rows of a list.
class ListReader {
 public:
  ListReader(const fs::path& list, const Decoding& decoding)
      : list_(list.string()),
        decoding_(decoding),
        form_(find_list_form(list, decoding.version)),
        files_(list, form_, decoding.hints.root),
        labels_(decoding.version) {
    if (!decoding.hints.label_column.empty()) {
      label_column_ = column_named(list_, form_, decoding.hints.label_column);
    } else if (form_.label_columns.size() == 1) {
      label_column_ = form_.label_columns.front();
    } else {
      labels_.obstruct(label_obstacle(form_));
    }
  }

  /// Makes `read` append each image's cell in the column with this heading to `cells`.
  void collect(const std::string& heading, std::vector<std::string>& cells) {
    collected_column_ = column_named(list_, form_, heading);
    collected_ = &cells;
  }

  SourcePart read() && {
    TableRows rows(list_, form_.separator);
    for (int64_t i = 0; i < form_.leading_rows && rows.next(); ++i) check_leading_row(rows);
    while (rows.next()) add_row(rows);
    if (!spelling_error_.empty()) throw InputError(spelling_error_);

    if (form_.has_other_images) {
      omissions_.add({.kind = "images in other columns",
                      .remedy = fmt::format("Only column {} is used. To use another, head it with "
                                            "the word path.",
                                            form_.path_column + 1),
                      .example = "those of " + list_,
                      .count = paths_.size()});
    }
    Labels labels = labels_.finish();
    if (labels.classes.size() > 10 && std::ssize(labels.classes) == paths_.size()) {
      labels = {.obstacle = fmt::format("every row has its own value in column {}",
                                        label_column_.value_or(0) + 1)};
    }
    return NamedFiles::open(files_.base(),
                            {.paths = std::move(paths_),
                             .labels = std::move(labels),
                             .omissions = std::move(omissions_)},
                            decoding_);
  }

 private:
  /// A file without an ending looks like a title or a heading, and must not be dropped as one.
  void check_leading_row(const TableRows& row) const {
    if (!files_.has_file(files_.path_in(row[form_.path_column]))) return;
    reject(
        "{}:{}: '{}' could be a heading, or the file of that name. If it is an image, put a header "
        "above it, with the word path over that column. Otherwise reword it.",
        list_, row.line(), row[form_.path_column]);
  }

  void add_row(const TableRows& row) {
    const std::string cell = files_.path_in(row[form_.path_column]);
    if (row.has_open_quote() || cell.find('\n') != std::string::npos)
      reject("{}:{}: a quote is not closed. Close it or remove it.", list_, row.line());
    if (!has_image_extension(cell) && !files_.has_file(cell)) {
      omissions_.add({.kind = "lines that name no image",
                      .remedy = "A path needs its ending.",
                      .example = fmt::format("line {} of {}", row.line(), list_)});
      return;
    }
    check_spelling(cell, row.line());
    paths_.add(cell);
    if (label_column_) add_label(row[*label_column_], row.line());
    if (collected_ != nullptr) collected_->emplace_back(row[collected_column_]);
  }

  /// A missing file is normally just an unreadable image. But if no path with a backslash or with
  /// bytes that are not UTF-8 leads to a file, the fault is in how the list was saved.
  void check_spelling(std::string_view cell, int64_t line) {
    const char* spelling = has_foreign_files_ ? nullptr : foreign_spelling(cell);
    if (spelling == nullptr) return;
    has_foreign_files_ = files_.has_file(cell);
    if (has_foreign_files_) {
      spelling_error_.clear();
    } else if (spelling_error_.empty()) {
      spelling_error_ =
          fmt::format("{}:{}: {} does not exist. {}", list_, line, as_valid_text(cell), spelling);
    }
  }

  /// A class in another encoding would not match the same class in another list or in a model.
  void add_label(std::string_view cell, int64_t line) {
    if (decoding_.version > 1 && !has_foreign_files_ && !is_utf8(cell)) {
      labels_.obstruct(fmt::format("the label '{}' on line {} is not UTF-8; save the list as UTF-8",
                                   as_valid_text(cell), line));
    }
    labels_.add_cell(cell);
  }

  std::string list_;
  Decoding decoding_;
  ListForm form_;
  ListedFiles files_;
  std::optional<size_t> label_column_;
  NameTable paths_;
  LabelMaker labels_;
  Omissions omissions_;
  bool has_foreign_files_ = false;  // whether a path with a foreign spelling has led to a file
  std::string spelling_error_;      // the refusal to make if none does
  size_t collected_column_ = 0;
  std::vector<std::string>* collected_ = nullptr;
};

}  // namespace

SourcePart open_list(const fs::path& path, const Decoding& decoding) {
  if (std::optional<SourcePart> part = open_names_with_classes(path, decoding))
    return std::move(*part);
  return ListReader(path, decoding).read();
}

std::vector<std::pair<std::string, std::string>> read_list_column(const fs::path& path,
                                                                  const std::string& heading,
                                                                  const Decoding& decoding) {
  std::vector<std::string> cells;
  ListReader reader(path, decoding);
  reader.collect(heading, cells);
  const SourcePart part = std::move(reader).read();
  std::vector<std::pair<std::string, std::string>> named;
  named.reserve(cells.size());
  for (std::string& cell : cells)
    named.emplace_back(part.images->name(std::ssize(named)), std::move(cell));
  return named;
}

}  // namespace passl
