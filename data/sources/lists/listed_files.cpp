#include "data/sources/lists/listed_files.h"

#include <algorithm>
#include <map>
#include <span>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "data/index/path_words.h"
#include "data/index/tree.h"
#include "data/sources/lists/table_rows.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

bool leads_to_file(const fs::path& base, std::string_view cell) {
  std::error_code ignored;
  return !cell.empty() && fs::is_regular_file(base / expand_home(std::string(cell)), ignored);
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
        "make the word path the first line.",
        form.separator == '\t'
            ? "\\t"
            : std::string(1, TableRows::splits_at_spaces(form.separator) ? ' ' : form.separator));
  }
  if (example.find_first_of(",; ") == std::string_view::npos) return "";
  return " If the lines have a column before the path, add a header with the same separator, such "
         "as label,path.";
}

[[noreturn]] void refuse_without_files(const fs::path& list, const ListForm& form) {
  if (std::ranges::all_of(form.first_paths, &std::string::empty)) {
    reject("{} names no images: {}. A list needs a path on each line.", list.string(),
           form.leading_rows > 0 ? "there are no paths below its header" : "it is empty");
  }
  if (!form.has_image_endings) {
    reject(
        "{} is neither a folder nor a list of images, a tar shard, a pack, an IDX images file or "
        "one of CIFAR's binary files. If it is a list, none of its first files was found: name "
        "their folder with --root.",
        list.string());
  }
  const auto image = std::ranges::find_if(form.first_paths, has_image_extension);
  const std::string example = image != form.first_paths.end() ? *image : "";
  const char* spelling = foreign_spelling(example);
  reject("none of the first images in {} exists, such as {}. {}", list.string(),
         as_valid_text(example),
         spelling != nullptr ? spelling
                             : "Give paths from the list's own folder, from the current one, or in "
                               "full, or name their folder with --root." +
                                   other_readings(form, example));
}

/// Returns the ending that makes an id the name of a file in `folder`, or "" if none does.
std::string ending_for(const fs::path& folder, std::string_view id) {
  for (const std::string& lower : image_extensions()) {
    std::string upper = lower;
    for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
    for (const std::string& ending : {lower, upper}) {
      if (!id.empty() && leads_to_file(folder, std::string(id) + ending)) return ending;
    }
  }
  return "";
}

/// Returns `top` and the folders up to two levels below it, but no more than a few hundred, and
/// none that is named like masks.
std::vector<fs::path> folders_near(const fs::path& top) {
  constexpr size_t kMostFolders = 200;
  std::vector<fs::path> folders{top};
  for (size_t level = 0, first = 0; level < 2; ++level) {
    for (const size_t end = folders.size(); first < end && folders.size() < kMostFolders; ++first) {
      std::error_code ignored;
      std::vector<fs::path> inner;
      const fs::path parent = folders[first];
      for (const fs::directory_entry& entry :
           fs::directory_iterator(parent.empty() ? "." : parent, ignored)) {
        const fs::path name = entry.path().filename();
        if (entry.is_directory(ignored) && !is_hidden_or_system(name.native()) &&
            !has_word(name.native(), {"mask", "masks", "seg", "gt", "labels", "annotations"}))
          inner.push_back(parent / name);
      }
      std::ranges::sort(inner);
      inner.resize(std::min(inner.size(), kMostFolders));
      folders.insert(folders.end(), inner.begin(), inner.end());
    }
  }
  return folders;
}

/// Returns the folder at or below `top` that holds at least half of the first files, with or
/// without their endings. Of several, it is `top` if the user has named that, or else the one named
/// like the list, as train_images is like train.csv.
std::optional<fs::path> search_below(const fs::path& top, bool is_named, const fs::path& list,
                                     const ListForm& form) {
  const std::span<const std::string> cells =
      std::span(form.first_paths).first(std::min<size_t>(8, form.first_paths.size()));
  std::vector<fs::path> best;
  const int64_t enough = std::max<int64_t>(1, std::ssize(cells) / 2);
  for (const fs::path& folder : folders_near(top)) {
    const int64_t found = std::ranges::count_if(cells, [&](const std::string& cell) {
      return leads_to_file(folder, cell) ||
             (!form.has_image_endings && !ending_for(folder, cell).empty());
    });
    if (found >= enough) best.push_back(folder);
  }
  if (best.empty()) return std::nullopt;
  if (best.size() == 1 || (is_named && best.front() == top)) return best.front();
  const auto is_named_like_list = [&](const fs::path& folder) {
    return folder.filename().native().starts_with(list.stem().native());
  };
  if (std::ranges::count_if(best, is_named_like_list) == 1)
    return *std::ranges::find_if(best, is_named_like_list);
  reject(
      "the images of {} could be those in {} or those in {}. Choose with --root FOLDER, or "
      "data.root in a recipe.",
      list.string(), (best[0] / "").string(), (best[1] / "").string());
}

fs::path find_base(const fs::path& list, const ListForm& form, const std::string& root) {
  if (!root.empty()) {
    const fs::path top = expand_home(root);
    if (std::error_code ignored; !fs::is_directory(top, ignored))
      reject("the root {} is not a folder.", root);
    if (const std::optional<fs::path> found = search_below(top, /*is_named=*/true, list, form))
      return *found;
    reject("most of the first images in {} are not in the root {}, nor in a folder just below it.",
           list.string(), root);
  }
  const auto found_from = [&](const fs::path& base) {
    return std::ranges::count_if(
        form.first_paths, [&](const std::string& cell) { return leads_to_file(base, cell); });
  };
  const auto beside_list = found_from(list.parent_path());
  if (found_from(fs::current_path()) > beside_list) return fs::current_path();
  if (beside_list > 0) return list.parent_path();
  if (const std::optional<fs::path> found =
          search_below(list.parent_path(), /*is_named=*/false, list, form))
    return *found;
  refuse_without_files(list, form);
}

}  // namespace

bool is_utf8(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }) ||
         as_valid_text(text) == text;
}

const char* foreign_spelling(std::string_view cell) {
  if (cell.find('\\') != std::string_view::npos)
    return "Its backslashes do not separate folders here. Replace them with slashes.";
  return is_utf8(cell) ? nullptr
                       : "Its name is not UTF-8, so the list is probably in another encoding, such "
                         "as Windows-1252. Save it as UTF-8 (\"CSV UTF-8\" in Excel).";
}

ListedFiles::ListedFiles(const fs::path& list, const ListForm& form, const std::string& root)
    : base_(find_base(list, form, root)) {
  if (form.has_image_endings || std::ranges::any_of(form.first_paths, [&](const std::string& cell) {
        return has_file(cell);
      }))
    return;
  std::map<std::string, int> votes;
  for (const std::string& cell : form.first_paths) ++votes[ending_for(base_, cell)];
  votes[""] = 0;
  ending_ =
      std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
}

bool ListedFiles::has_file(std::string_view path) const { return leads_to_file(base_, path); }

std::string ListedFiles::path_in(std::string_view cell) const {
  std::string path =
      cell.starts_with("~/") ? expand_home(std::string(cell)).native() : std::string(cell);
  if (ending_.empty() || cell.empty() || has_image_extension(cell)) return path;
  // An id without a file keeps the usual ending, and is then reported as a missing image.
  const std::string own = has_file(path + ending_) ? ending_ : ending_for(base_, path);
  return path + (own.empty() || is_array("x" + own) ? ending_ : own);
}

}  // namespace passl
