// A list does not say how it is laid out, so that is worked out from its first rows: the separator
// and column that name the most files which are really there.

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/sources/file_set.h"
#include "data/sources/table_rows.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

constexpr int kRowsToJudgeBy = 50;
constexpr size_t kMostColumns = 64;

/// Finds the files that cells name.
struct Finder {
  /// The cell as a path that exists, or as it is if no reading of it does. Only a cell that looks
  /// as if it came from Windows costs a look at the disk.
  std::string_view path_in(std::string_view cell) {
    const bool has_backslash = cell.find('\\') != std::string_view::npos;
    const bool is_ascii = std::ranges::all_of(cell, [](char c) { return (c & 0x80) == 0; });
    if (cell.starts_with("~/")) return kept = expand_home(std::string(cell)).string();
    if ((is_ascii && !has_backslash) || exists(cell)) return cell;
    kept = cell;
    std::ranges::replace(kept, '\\', '/');
    if (!is_ascii && to_utf8(kept, "UTF-8").empty()) kept = to_utf8(kept, "WINDOWS-1252");
    return kept.empty() ? cell : kept;
  }

  bool exists(std::string_view path) const {
    std::error_code ignored;
    return !path.empty() && fs::is_regular_file(base / path, ignored);
  }
  bool finds(std::string_view cell) { return exists(path_in(cell)); }

  fs::path base;
  std::string kept{};
};

struct Form {
  char separator = TableRows::kWholeLine;
  size_t column = 0;
  fs::path base{};
  int found = 0;        // of the first rows' files
  int like_images = 0;  // of their names
  std::string example{};
  bool is_of_masks = false;  // by its heading
};

Form find_form(const fs::path& path) {
  Form best;
  for (const fs::path& base : {path.parent_path(), fs::current_path()}) {
    Finder finder{base};
    for (const char separator :
         {TableRows::kWholeLine, '\t', ',', ';', '|', TableRows::kLastSpace}) {
      std::vector<Form> columns;
      TableRows rows(path, separator);
      for (int row = 0; row < kRowsToJudgeBy && rows.next(); ++row) {
        for (size_t i = 0; i < std::min(rows.size(), kMostColumns); ++i) {
          if (i == columns.size()) columns.push_back({separator, i, base});
          const std::string word = columns[i].like_images == 0 && !has_image_extension(rows[i])
                                       ? lowercase(rows[i])
                                       : "";
          for (const char* sign : {"mask", "label", "seg", "annot"})
            columns[i].is_of_masks |= word.starts_with(sign);
          columns[i].found += finder.finds(rows[i]) ? 1 : 0;
          if (has_image_extension(rows[i]) && columns[i].like_images++ == 0)
            columns[i].example = rows[i];
        }
      }
      for (const Form& form : columns) {
        // Among columns of files, one of images beats one of their annotations.
        const auto merit = [](const Form& f) {
          return std::tuple(f.found + (f.found > 0 ? f.like_images : 0), f.like_images,
                            f.found > 0 && !f.is_of_masks);
        };
        if (merit(form) > merit(best)) best = form;
      }
    }
  }
  if (best.found > 0) return best;
  if (best.like_images == 0) {
    reject(
        "{} is neither a folder nor a list of images, a tar shard, a pack, an IDX images file or "
        "one "
        "of CIFAR's binary files. A list needs a column of paths with their endings, set apart by "
        "commas, semicolons or tabs.",
        path.string());
  }
  reject(
      "none of the first images in {} exists, such as {}. Give paths from the list's own folder, "
      "from the current one, or in full.",
      path.string(), best.example);
}

/// The column with a heading that says so; or else the only one beside the paths that does not
/// number the rows.
std::optional<size_t> label_column(const std::vector<std::string>& headings, const TableRows& first,
                                   size_t paths) {
  const auto heading = [&](size_t i) { return i < headings.size() ? lowercase(headings[i]) : ""; };
  for (const char* name : {"label", "class", "category", "target", "labels", "class_name"}) {
    for (size_t i = 0; i < headings.size(); ++i) {
      if (i != paths && heading(i) == name) return i;
    }
  }
  constexpr std::array<std::string_view, 6> kCounters{"", "id", "index", "#", "no", "unnamed: 0"};
  std::vector<size_t> others;
  std::vector<size_t> blank;
  for (size_t i = 0; i < first.size(); ++i) {
    const bool counts = !headings.empty() && std::ranges::count(kCounters, heading(i)) > 0;
    if (i == paths || counts || has_image_extension(first[i])) continue;
    (first[i].empty() ? blank : others).push_back(i);
  }
  if (others.empty() && !blank.empty()) return blank[0];  // the first image may just be unlabelled
  return others.size() == 1 ? std::optional(others[0]) : std::nullopt;
}

}  // namespace

SourcePart open_list(const fs::path& path, const Decoding& decoding) {
  const Form form = find_form(path);
  Finder finder{form.base};
  TableRows rows(path, form.separator);
  NameTable names;
  LabelMaker labels(decoding.version);
  std::vector<std::string> headings;
  std::optional<size_t> labelled_by;
  bool has_other_images = false;
  int64_t strays = 0;
  int64_t first_stray = 0;
  while (rows.next()) {
    const std::string_view cell = rows[form.column];
    if (cell.find_first_of(std::string_view("\0\n", 2)) != std::string_view::npos) {
      reject(
          "{}:{}: a path holds a line break or a zero byte. Look for a quote that is not closed.",
          path.string(), rows.line());
    }
    if (!has_image_extension(cell) && !finder.finds(cell)) {
      const bool is_a_path =
          cell.find('/') != std::string_view::npos && cell.find(' ') == std::string_view::npos;
      if (names.size() > 0 || is_a_path) {
        if (strays++ == 0) first_stray = rows.line();
        continue;
      }
      headings.resize(rows.size());  // the last row before the images, after any titles
      for (size_t i = 0; i < rows.size(); ++i) headings[i] = rows[i];
      continue;
    }
    if (names.size() == 0) {
      if (!headings.empty() && headings.size() + 1 == rows.size() && form.column > 0) {
        headings.insert(headings.begin(), "");  // R puts no heading over its row names
      }
      if (headings.size() < 2) headings.clear();
      for (size_t i = 0; i < rows.size(); ++i)
        has_other_images |= i != form.column && has_image_extension(rows[i]);
      labelled_by = label_column(headings, rows, form.column);
      if (!labelled_by) labels.obstruct("it has no column of them; head one with the word label");
    }
    names.add(finder.path_in(cell));
    if (!labelled_by) continue;
    labels.add_cell(rows[*labelled_by]);
  }
  Omissions omissions;
  if (strays > 0) {
    omissions.add({"lines that name no image", "A path needs its ending.",
                   fmt::format("line {} of {}", first_stray, path.string()), strays});
  }
  if (has_other_images) {
    omissions.add({"images in other columns",
                   fmt::format("Only column {} is used.", form.column + 1),
                   fmt::format("those of {}", path.string()), names.size()});
  }
  Labels found = labels.finish();
  if (found.classes.size() > 10 && std::ssize(found.classes) == names.size()) {
    found = {.obstacle = fmt::format("every row has its own value in column {}",
                                     labelled_by.value_or(0) + 1)};
  }
  return NamedFiles::open(form.base, {std::move(names), std::move(found), std::move(omissions)},
                          decoding);
}

}  // namespace passl
