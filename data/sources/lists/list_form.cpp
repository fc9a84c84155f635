#include "data/sources/lists/list_form.h"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "core/support/text.h"
#include "data/index/path_words.h"
#include "data/index/tree.h"
#include "data/sources/lists/table_rows.h"

namespace passl {
namespace {

constexpr size_t kSampleRows = 50;
constexpr size_t kMostColumns = 64;

/// Where two separators fit equally well, the earlier one wins. The whole line comes first because
/// splitting needs a reason. The others are ordered by how rarely a file's name holds them.
constexpr std::array kListSeparators{
    TableRows::kWholeLine, '\t', '|', ';', ',', TableRows::kLastSpace, TableRows::kWideGaps,
    TableRows::kAllGaps};

using Cells = std::vector<std::string>;

std::string_view cell_at(const Cells& row, size_t column) {
  return column < row.size() ? std::string_view(row[column]) : "";
}

/// Whether the cell is a path with an image's ending. A URL is not a path.
bool names_image(std::string_view cell) {
  return has_image_extension(cell) && cell.find("://") == std::string_view::npos;
}

bool has_folder(std::string_view cell) {
  return cell.find('/') != std::string_view::npos && cell.find(' ') == std::string_view::npos;
}

/// Whether the cell has a folder, as "scans/IM0001" does, or some ending, as "a.raw" does.
bool resembles_path(std::string_view cell) {
  const std::string_view ending = cell.substr(stem_of(cell).size());
  return has_folder(cell) ||
         (ending.size() == 4 && std::isalpha(static_cast<unsigned char>(ending[1])) != 0);
}

/// Whether a heading says outright that its column holds the paths to the images.
bool heads_paths(std::string_view heading) {
  return is_any_of(join(words_in(heading), ""),
                   {"path", "filepath", "fullpath", "imagepath", "imgpath"});
}

bool heads_files(std::string_view heading) {
  return heads_paths(heading) ||
         is_any_of(lowercase(heading), {"file", "filename", "file_name", "file name", "file.name",
                                        "image", "img", "name"});
}

/// Finds the heading of the column that names the files without their endings, as Kaggle's do.
Cells::const_iterator find_id_heading(const Cells& row) {
  const auto heads_images = [](std::string_view heading) {
    const std::string word = join(words_in(heading), "");
    return is_any_of(word, {"imageid", "imgid", "imagename", "imgname", "fileid", "fname"});
  };
  const auto heads_ids = [](std::string_view heading) {
    return is_any_of(join(words_in(heading), ""), {"id", "idcode", "uid", "sopinstanceuid"});
  };
  const auto found = std::ranges::find_if(row, heads_images);
  if (found != row.end()) return found;
  const std::vector<std::string> first = words_in(row.front());
  const bool is_first_an_id = !first.empty() && first.back() == "id" &&
                              row.front().find_first_of("0123456789") == std::string::npos;
  const auto plain = std::ranges::find_if(row, heads_ids);
  return plain == row.end() && is_first_an_id ? row.begin() : plain;
}

bool heads_masks(std::string_view heading) {
  return std::ranges::any_of(std::array{"mask", "label", "seg", "annot"}, [&](const char* start) {
    return lowercase(heading).starts_with(start);
  });
}

/// A title has text in its first cell only, although a spreadsheet pads it with empty cells.
bool is_title(const Cells& row) {
  return std::all_of(row.begin() + 1, row.end(), [](const auto& cell) { return cell.empty(); });
}

/// One way to read the first rows of a list: split at `separator`, with the paths in `column`.
struct ListReading {
  ListReading(const std::filesystem::path& path, char split_at) : separator(split_at) {
    for (TableRows table(path, separator); rows.size() < kSampleRows && table.next();) {
      Cells& row = rows.emplace_back();
      for (size_t i = 0; i < std::min(table.size(), kMostColumns); ++i) row.emplace_back(table[i]);
    }
  }

  template <class Predicate>
  int64_t count_rows(const Predicate& predicate) const {
    return std::ranges::count_if(rows, predicate);
  }
  int64_t images_in(size_t index) const {
    return count_rows([&](const Cells& row) { return names_image(cell_at(row, index)); });
  }
  std::span<const Cells> body() const { return std::span(rows).subspan(leading_rows); }

  char separator;
  std::vector<Cells> rows;
  size_t column = 0;
  size_t leading_rows = 0;  // the titles and the header
  Cells header;             // empty if there is none
};

/// Finds the header among the rows above the first one that names an image. It is the last row that
/// has a usual heading for files, or else the last that does not hold a path itself.
void find_header(ListReading& reading) {
  const auto first_image = std::ranges::find_if(
      reading.rows, [](const Cells& row) { return std::ranges::any_of(row, names_image); });
  if (first_image == reading.rows.end()) return;
  bool is_certain = false;
  for (auto row = reading.rows.begin(); row != first_image; ++row) {
    const bool has_heading =
        std::ranges::any_of(*row, heads_files) && (!is_title(*row) || first_image->size() == 1);
    if (!has_heading && (is_certain || resembles_path(cell_at(*row, reading.column)))) continue;
    is_certain = has_heading;
    reading.leading_rows = row - reading.rows.begin() + 1;
    reading.header = is_title(*row) ? Cells{} : *row;
  }
  // R writes no heading above its row names.
  if (!reading.header.empty() && reading.header.size() + 1 == first_image->size() &&
      reading.column > 0) {
    reading.header.insert(reading.header.begin(), "");
  }
}

/// Chooses the column of paths, and finds the header. Among several columns of images, one that is
/// headed "path" comes first, and one that is headed like masks comes last. Common formats
/// come before the others.
void find_image_column(ListReading& reading, int reader_version) {
  std::array<int64_t, kMostColumns> images{};
  for (size_t i = 0; i < images.size(); ++i) images[i] = reading.images_in(i);
  const size_t fullest = std::ranges::max_element(images) - images.begin();
  reading.column = fullest;
  find_header(reading);
  const auto merit = [&](size_t i) {
    const std::string_view heading = cell_at(reading.header, i);
    const bool is_common = 2 * reading.count_rows([&](const Cells& row) {
      return has_common_extension(cell_at(row, i));
    }) > images[i];
    // The first reader knew no other endings, so to it such a column held no images.
    return std::tuple(2 * images[i] > images[fullest], is_common && reader_version == 1,
                      heads_paths(heading), !heads_masks(heading), is_common, images[i]);
  };
  for (size_t i = 0; i < images.size(); ++i) {
    if (merit(i) > merit(reading.column)) reading.column = i;
  }
}

/// The reasons to believe that a character separates cells and is not a part of the paths, from the
/// weakest to the strongest.
enum class Evidence : uint8_t {
  none,
  precedes_paths,  // as in "cat,a.png", which could also be the name of one file
  splits_header,   // as in "label,path"
  follows_paths,   // as in "a.png,cat"
};

Evidence evidence_for(const ListReading& reading) {
  const int64_t images = reading.images_in(reading.column);
  const int64_t followed = reading.count_rows(
      [](const Cells& row) { return std::any_of(row.begin(), row.end() - 1, names_image); });
  if (2 * followed > images) return Evidence::follows_paths;

  const auto is_lone_image = [](const Cells& row) {
    return row.size() == 1 && names_image(row[0]);
  };
  if (reading.column == 0 || reading.count_rows(is_lone_image) > 0) return Evidence::none;
  // Spaces are so common in titles and names that only a usual heading speaks for them.
  if (TableRows::splits_at_spaces(reading.separator))
    return heads_files(cell_at(reading.header, reading.column)) ? Evidence::splits_header
                                                                : Evidence::none;
  if (reading.header.size() > reading.column) return Evidence::splits_header;

  const bool is_headed_as_one_column =
      reading.leading_rows > 0 && heads_paths(reading.rows[reading.leading_rows - 1][0]);
  const bool starts_like_paths = std::ranges::all_of(
      reading.body(), [](const Cells& row) { return row[0].find('/') != std::string::npos; });
  const bool may_be_in_names = reading.separator == ',' || reading.separator == ';';
  return is_headed_as_one_column || (may_be_in_names && starts_like_paths)
             ? Evidence::none
             : Evidence::precedes_paths;
}

/// Chooses the reading with the strongest evidence, among those that find over half as many images
/// as the best one does. Returns null if no cell has an image's ending.
const ListReading* choose_by_endings(std::span<ListReading> readings, int reader_version) {
  int64_t most = 0;
  for (ListReading& reading : readings) {
    find_image_column(reading, reader_version);
    most = std::max(most, reading.images_in(reading.column));
  }
  if (most == 0) return nullptr;
  return &*std::ranges::max_element(readings, {}, [&](const ListReading& reading) {
    const int64_t images = reading.images_in(reading.column);
    return std::tuple(2 * images > most, evidence_for(reading), images);
  });
}

/// Chooses a reading for a list whose files have no image endings. A header with a usual heading
/// for files settles it. Otherwise the separator is the first that splits most rows, where a space
/// counts only before a number, and the paths are the first column that resembles them.
const ListReading& choose_without_endings(std::span<ListReading> readings) {
  for (ListReading& reading : readings) {
    for (size_t i = 0; i < reading.rows.size(); ++i) {
      const Cells& row = reading.rows[i];
      auto heading = std::ranges::find_if(row, heads_paths);
      if (heading == row.end()) heading = std::ranges::find_if(row, heads_files);
      if (heading == row.end() && !std::ranges::any_of(row, resembles_path) &&
          (i + 1 == reading.rows.size() || !std::ranges::any_of(reading.rows[i + 1], has_folder)))
        heading = find_id_heading(row);
      if (heading == row.end()) {
        if (std::ranges::any_of(row, resembles_path)) break;
        continue;
      }
      reading.column = heading - row.begin();
      reading.leading_rows = i + 1;
      reading.header = row;
      return reading;
    }
  }
  for (ListReading& reading : readings) {
    const auto is_split = [&](const Cells& row) {
      return row.size() > 1 && (reading.separator == TableRows::kWideGaps ||
                                !TableRows::splits_at_spaces(reading.separator) ||
                                row[1].find_first_not_of("-0123456789") == std::string::npos);
    };
    if (2 * reading.count_rows(is_split) <= std::ssize(reading.rows)) continue;
    const Cells& row = reading.rows[reading.rows.size() / 2];
    const auto path = std::ranges::find_if(row, resembles_path);
    reading.column = path == row.end() ? 0 : path - row.begin();
    return reading;
  }
  return readings.front();
}

/// The labels are in the column whose heading says so, or else in one of those beside the paths
/// that do not number the rows. A column that is empty so far counts only if there is no other.
std::vector<size_t> find_label_columns(const ListReading& reading) {
  const auto heading = [&](size_t i) { return lowercase(cell_at(reading.header, i)); };
  for (const char* name : {"label", "class", "category", "target", "labels", "class_name"}) {
    for (size_t i = 0; i < reading.header.size(); ++i) {
      if (i != reading.column && heading(i) == name) return {i};
    }
  }
  std::vector<size_t> filled;
  std::vector<size_t> blank;
  for (size_t i = 0; i < kMostColumns; ++i) {
    const bool numbers_rows = !reading.header.empty() &&
                              is_any_of(heading(i), {"", "id", "index", "#", "no", "unnamed: 0"});
    if (i == reading.column || numbers_rows || reading.images_in(i) > 0) continue;
    const auto is_filled = [&](const Cells& row) {
      return !cell_at(row, reading.column).empty() && !cell_at(row, i).empty();
    };
    if (std::ranges::any_of(reading.body(), is_filled)) {
      filled.push_back(i);
    } else if (!reading.body().empty() && i < reading.body().front().size()) {
      blank.push_back(i);
    }
  }
  if (filled.empty() && !blank.empty()) return {blank[0]};
  return filled;
}

}  // namespace

ListForm find_list_form(const std::filesystem::path& path, int reader_version) {
  std::vector<ListReading> readings;
  readings.reserve(kListSeparators.size());
  for (const char separator : kListSeparators) readings.emplace_back(path, separator);
  const ListReading* by_endings = choose_by_endings(readings, reader_version);
  const ListReading& reading =
      by_endings != nullptr ? *by_endings : choose_without_endings(readings);

  ListForm form{.separator = reading.separator,
                .leading_rows = static_cast<int64_t>(reading.leading_rows),
                .header = reading.header,
                .path_column = reading.column,
                .label_columns = find_label_columns(reading),
                .has_image_endings = by_endings != nullptr};
  for (size_t i = 0; i < kMostColumns; ++i)
    form.has_other_images |=
        i != reading.column && 2 * reading.images_in(i) > reading.images_in(reading.column);
  if (!reading.body().empty()) form.first_row = reading.body().front();
  for (const Cells& row : reading.body())
    form.first_paths.emplace_back(cell_at(row, reading.column));
  return form;
}

}  // namespace passl
