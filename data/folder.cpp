#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "core/random.h"
#include "core/text.h"
#include "data/decode.h"
#include "data/sources.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string>& image_extensions() {
  static const std::vector<std::string> extensions{".jpg",  ".jpeg", ".jfif", ".png", ".bmp",
                                                   ".webp", ".tif",  ".tiff", ".ppm", ".pgm"};
  return extensions;
}

/// Images that a user may well expect to be read, unlike the notes and tables that lie beside them.
bool is_unsupported_image(std::string_view extension) {
  constexpr std::array<std::string_view, 9> kExtensions{".avif", ".dcm",  ".dng", ".exr", ".gif",
                                                        ".heic", ".heif", ".jp2", ".jxl"};
  return std::ranges::count(kExtensions, extension) > 0;
}

struct Listing {
  std::vector<std::string> images;             // paths from the root
  std::map<std::string, int64_t> unsupported;  // counts by extension

  std::string caveat() const {
    std::vector<std::string> counts;
    counts.reserve(unsupported.size());
    for (const auto& [extension, count] : unsupported)
      counts.push_back(fmt::format("{} {}", count, extension));
    return counts.empty()
               ? ""
               : fmt::format("{} files are left out. Convert them to PNG or JPEG.", join(counts));
  }
};

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "lost+found";
}

/// Each folder is entered once, by its real name if it has one below the root, so links cannot
/// loop.
Listing list_images(const fs::path& root) {
  Listing listing;
  std::set<fs::path> entered;
  std::set<std::pair<bool, std::string>> waiting{{false, ""}};  // links last, then by name
  while (!waiting.empty()) {
    const std::string folder = waiting.extract(waiting.begin()).value().second;
    if (!entered.insert(fs::canonical(root / folder)).second) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / folder)) {
      const std::string name = entry.path().filename().string();
      std::error_code dangling;  // such a link counts as a file, and is reported when read
      if (is_litter(name)) continue;
      const std::string extension = lowercase(entry.path().extension().string());
      if (entry.is_directory(dangling)) {
        waiting.emplace(entry.is_symlink(), folder + name + "/");
      } else if (std::ranges::count(image_extensions(), extension) > 0 &&
                 !entry.is_other(dangling)) {
        listing.images.push_back(folder + name);
      } else if (is_unsupported_image(extension)) {
        ++listing.unsupported[extension];
      }
    }
  }
  std::ranges::sort(listing.images);
  return listing;
}

class Folder final : public Dataset {
 public:
  Folder(fs::path root, Listing listing)
      : root_(std::move(root)), caveat_(listing.caveat()), images_(std::move(listing.images)) {}

  std::string caveat() const override { return caveat_; }

  int64_t size() const override { return std::ssize(images_); }
  std::string name(int64_t index) const override { return (root_ / images_[index]).string(); }

  void read(int64_t index, Image& image) const override {
    try {
      decode_image(read_file(name(index)), image);
    } catch (const InputError& error) {
      throw BadImage(error.what());
    }
  }

  Labels labels() const override {
    Labels labels;
    for (const std::string& image : images_) {  // sorted, so each class's images are together
      const size_t slash = image.find('/');
      if (slash == std::string::npos) return {.obstacle = image + " is in no class folder"};
      const std::string folder = image.substr(0, slash);
      if (labels.classes.empty() || labels.classes.back() != folder)
        labels.classes.push_back(folder);
      labels.of_image.push_back(static_cast<int32_t>(labels.classes.size()) - 1);
    }
    return labels;
  }

  uint64_t fingerprint() const override {
    uint64_t hash = 0;
    for (const std::string& image : images_) hash = hash_text(image, hash);
    return hash;
  }

 private:
  fs::path root_;
  std::string caveat_;
  std::vector<std::string> images_;
};

}  // namespace

std::unique_ptr<const Dataset> open_folder(const fs::path& root) {
  Listing listing;
  try {
    listing = list_images(root);
  } catch (const fs::filesystem_error& error) {
    reject("cannot list the folder {}: {}. Make it readable, or move it out of the data.",
           error.path1().string(), error.code().message());
  }
  if (listing.images.empty()) {
    reject(
        "there are no images in {} or below it. The accepted endings are {}. For IDX data, name "
        "the images file itself.",
        root.string(), join(image_extensions(), " "));
  }
  return std::make_unique<Folder>(root, std::move(listing));
}

}  // namespace passl
