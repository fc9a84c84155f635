// Reads every image below a folder.

#include <algorithm>
#include <set>
#include <utility>

#include "core/support/error.h"
#include "data/index/index_cache.h"
#include "data/sources/file_set.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

/// Returns the path of every file relative to `root`, sorted, and each followed by a zero byte.
/// Every folder is entered only once, so links cannot form a loop. Real folders are entered before
/// links, so that a folder keeps its real name if it has one below the root.
std::string list_files(const fs::path& root, IndexCache& cache) {
  std::vector<std::string> files;
  std::set<fs::path> entered;
  std::set<std::pair<bool, std::string>> waiting{{false, ""}};  // links last, then by name
  while (!waiting.empty()) {
    const std::string folder = waiting.extract(waiting.begin()).value().second;
    cache.depend_on(root / folder);
    if (!entered.insert(fs::canonical(root / folder)).second) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / folder)) {
      const std::string name = entry.path().filename().string();
      std::error_code dangling;  // such a link counts as a file, and is reported when read
      if (is_hidden_or_system(name)) continue;
      if (entry.is_directory(dangling)) {
        waiting.emplace(entry.is_symlink(), folder + name + "/");
      } else if (!entry.is_other(dangling)) {
        files.push_back(folder + name);
      }
    }
  }
  std::ranges::sort(files);
  std::string index;
  for (const std::string& file : files) index.append(file).append(1, '\0');
  cache.save(index, std::ssize(files));
  return index;
}

ImageKinds kinds_in_folder(const fs::path& root, std::string_view index) {
  ImageKinds kinds;
  while (!index.empty()) {
    const std::string_view path = take_field(index);
    kinds.observe(path, [&](int64_t bytes) { return read_encoded(root / path, 0, bytes); });
  }
  return kinds;
}

class Folder final : public FileSet {
 public:
  Folder(const fs::path& root, std::string_view index, const Decoding& decoding)
      : FileSet(root, decoding),
        listing_((root / "").string(), decoding.version, kinds_in_folder(root, index)) {
    while (!index.empty()) listing_.add(take_field(index));
  }

  const Listing& listing() const { return listing_; }
  const NameTable& paths() const override { return listing_.images(); }
  Labels labels() const override { return {}; }  // join_parts finds them for all folders at once
  Omissions omissions() const override { return listing_.omissions(); }

 private:
  Listing listing_;
};

}  // namespace

SourcePart open_folder(const fs::path& root, const Decoding& decoding) {
  IndexCache cache(root);
  std::optional<std::string> index = cache.load();
  try {
    if (!index) index = list_files(root, cache);
  } catch (const fs::filesystem_error& error) {
    reject("cannot list the folder {}: {}. Make it readable, or move it out of the data.",
           error.path1().string(), error.code().message());
  }
  auto folder = std::make_unique<Folder>(root, *index, decoding);
  const Listing& listing = folder->listing();
  return {.images = std::move(folder),
          .paths = &listing.images(),
          .listing = &listing,
          .kind = SourcePart::folder};
}

}  // namespace passl
