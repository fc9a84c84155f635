#include "data/sources/lists/class_names.h"

#include "core/support/files.h"
#include "data/index/tree.h"
#include "data/sources/file_set.h"
#include "data/sources/lists/text_lines.h"

namespace passl {

std::optional<SourcePart> open_names_with_classes(const std::filesystem::path& list,
                                                  const Decoding& decoding) {
  if (decoding.hints.root.empty()) return std::nullopt;
  const std::filesystem::path root = expand_home(decoding.hints.root);
  NameTable paths;
  LabelMaker maker(decoding.version);
  TextLines lines(list);
  for (std::string_view name; lines.next(name);) {
    if (name.empty()) continue;
    const std::string folder(name.substr(0, name.find('_')));
    if (folder.empty() || folder == name || !has_image_extension(name) ||
        name.find_first_of("/,;|\t") != std::string_view::npos)
      return std::nullopt;
    const std::string path = folder + "/" + std::string(name);
    if (paths.size() == 0 && (is_there(root / name) || !is_there(root / path))) return std::nullopt;
    paths.add(path);
    maker.add(folder);
  }
  Labels labels = maker.finish();
  if (labels.classes.size() < 2) return std::nullopt;
  return NamedFiles::open(root, {.paths = std::move(paths), .labels = std::move(labels)}, decoding);
}

}  // namespace passl
