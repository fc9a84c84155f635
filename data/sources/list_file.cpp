// Reads a list of images, with their labels if it has any. The list's form comes from its text
// (list_form.h). The disk is consulted only to find the files, and to explain why they are missing.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "data/sources/file_set.h"
#include "data/sources/list_form.h"
#include "data/sources/table_rows.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

bool is_utf8(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }) ||
         as_valid_text(text) == text;
}

bool leads_to_file(const fs::path& base, std::string_view cell) {
  std::error_code ignored;
  return !cell.empty() && fs::is_regular_file(base / expand_home(std::string(cell)), ignored);
}

/// Says why a path that was written on Windows may lead nowhere here. Returns null for any other.
const char* foreign_spelling(std::string_view cell) {
  if (cell.find('\\') != std::string_view::npos)
    return "Its backslashes do not separate folders here. Replace them with slashes.";
  return is_utf8(cell) ? nullptr
                       : "Its name is not UTF-8, so the list is probably in another encoding, such "
                         "as Windows-1252. Save it as UTF-8 (\"CSV UTF-8\" in Excel).";
}

/// Says how the list was read if its text allows another reading, and what settles the matter.
std::string other_readings(const ListForm& form, std::string_view example) {
  if (form.has_other_images) {
    return fmt::format(
        " Column {} was taken for the paths. To use another, head it with the word path.",
        form.path_column + 1);
  }
  if (form.path_column > 0) {
    return fmt::format(
        " The lines were split at '{}'. If that is a part of the paths, put them in quotes, or "
        "make "
        "the word path the first line.",
        form.separator == '\t' ? "\\t" : std::string(1, form.separator));
  }
  if (example.find_first_of(",; ") == std::string_view::npos) return "";
  return " If the lines have a column before the path, add a header with the same separator, such "
         "as label,path.";
}

/// Returns the folder that relative paths start from: the list's own, unless more of the first
/// files are found from the current one. Refuses a list of which none is found.
fs::path find_base(const fs::path& list, const ListForm& form) {
  const auto found_from = [&](const fs::path& base) {
    return std::ranges::count_if(
        form.first_paths, [&](const std::string& cell) { return leads_to_file(base, cell); });
  };
  const auto beside_list = found_from(list.parent_path());
  if (found_from(fs::current_path()) > beside_list) return fs::current_path();
  if (beside_list > 0) return list.parent_path();

  if (std::ranges::all_of(form.first_paths, &std::string::empty)) {
    reject("{} names no images: {}. A list needs a path on each line.", list.string(),
           form.leading_rows > 0 ? "there are no paths below its header" : "it is empty");
  }
  if (!form.has_image_endings) {
    reject(
        "{} is neither a folder nor a list of images, a tar shard, a pack, an IDX images file or "
        "one of CIFAR's binary files. A list needs a column of paths with their endings, set apart "
        "by commas, semicolons or tabs.",
        list.string());
  }
  const auto image = std::ranges::find_if(form.first_paths, has_image_extension);
  const std::string example = image != form.first_paths.end() ? *image : "";
  const char* spelling = foreign_spelling(example);
  reject("none of the first images in {} exists, such as {}. {}", list.string(),
         as_valid_text(example),
         spelling != nullptr
             ? spelling
             : "Give paths from the list's own folder, from the current one, or in full." +
                   other_readings(form, example));
}

/// Collects the paths and labels from the rows of a list.
class ListReader {
 public:
  ListReader(const fs::path& list, const Decoding& decoding)
      : list_(list.string()),
        decoding_(decoding),
        form_(find_list_form(list)),
        base_(find_base(list, form_)),
        labels_(decoding.version) {
    if (!form_.label_column)
      labels_.obstruct("it has no column of them; head one with the word label");
  }

  /// Makes `read` append each image's cell in the column with this heading to `cells`.
  void collect(const std::string& heading, std::vector<std::string>& cells) {
    const std::vector<std::string>& header = form_.header;
    auto found = std::ranges::find(header, heading);
    if (found == header.end()) found = std::ranges::find(header, lowercase(heading), lowercase);
    if (found == header.end()) {
      reject("{} has no column '{}'. {}", list_, heading,
             header.empty() ? "Add a header, such as path,label," + heading + "."
                            : "Its columns are " + as_valid_text(join(header)) + ".");
    }
    collected_column_ = found - header.begin();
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
                                        form_.label_column.value_or(0) + 1)};
    }
    return NamedFiles::open(base_,
                            {.paths = std::move(paths_),
                             .labels = std::move(labels),
                             .omissions = std::move(omissions_)},
                            decoding_);
  }

 private:
  /// A file without an ending looks like a title or a heading, and must not be dropped as one.
  void check_leading_row(const TableRows& row) const {
    if (!leads_to_file(base_, row[form_.path_column])) return;
    reject(
        "{}:{}: '{}' could be a heading, or the file of that name. If it is an image, put a header "
        "above it, with the word path over that column. Otherwise reword it.",
        list_, row.line(), row[form_.path_column]);
  }

  void add_row(const TableRows& row) {
    const std::string_view cell = row[form_.path_column];
    if (row.has_open_quote() || cell.find('\n') != std::string_view::npos)
      reject("{}:{}: a quote is not closed. Close it or remove it.", list_, row.line());
    if (!has_image_extension(cell) && !leads_to_file(base_, cell)) {
      omissions_.add({.kind = "lines that name no image",
                      .remedy = "A path needs its ending.",
                      .example = fmt::format("line {} of {}", row.line(), list_)});
      return;
    }
    check_spelling(cell, row.line());
    if (cell.starts_with("~/")) {
      paths_.add(expand_home(std::string(cell)).native());
    } else {
      paths_.add(cell);
    }
    if (form_.label_column) add_label(row[*form_.label_column], row.line());
    if (collected_ != nullptr) collected_->emplace_back(row[collected_column_]);
  }

  /// A missing file is normally just an unreadable image. But if no path with a backslash or with
  /// bytes that are not UTF-8 leads to a file, the fault is in how the list was saved.
  void check_spelling(std::string_view cell, int64_t line) {
    const char* spelling = has_foreign_files_ ? nullptr : foreign_spelling(cell);
    if (spelling == nullptr) return;
    has_foreign_files_ = leads_to_file(base_, cell);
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
  fs::path base_;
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
