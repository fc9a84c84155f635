#include <algorithm>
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

bool is_image_name(const fs::path& name) {
  return std::ranges::count(image_extensions(), lowercase(name.extension().string())) > 0;
}

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "lost+found";
}

/// Lists images by their paths from the root. Each folder is entered once, by its real name if it
/// has one below the root, so links can neither loop nor list an image twice.
std::vector<std::string> list_images(const fs::path& root) {
  std::vector<std::string> images;
  std::set<fs::path> entered;
  std::set<std::pair<bool, std::string>> waiting{{false, ""}};  // links last, then by name
  while (!waiting.empty()) {
    const std::string folder = waiting.extract(waiting.begin()).value().second;
    if (!entered.insert(fs::canonical(root / folder)).second) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / folder)) {
      const std::string name = entry.path().filename().string();
      std::error_code dangling;  // such a link counts as a file, and is reported when read
      if (is_litter(name)) continue;
      if (entry.is_directory(dangling)) {
        waiting.emplace(entry.is_symlink(), folder + name + "/");
      } else if (is_image_name(name) && !entry.is_other(dangling)) {
        images.push_back(folder + name);
      }
    }
  }
  std::ranges::sort(images);
  return images;
}

class Folder final : public Dataset {
 public:
  Folder(fs::path root, std::vector<std::string> images)
      : root_(std::move(root)), images_(std::move(images)) {}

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
      if (slash == std::string::npos) return {};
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
  std::vector<std::string> images_;
};

}  // namespace

std::unique_ptr<const Dataset> open_folder(const fs::path& root) {
  std::vector<std::string> images;
  try {
    images = list_images(root);
  } catch (const fs::filesystem_error& error) {
    reject("cannot list the folder {}: {}. Make it readable, or move it out of the data.",
           error.path1().string(), error.code().message());
  }
  if (images.empty()) {
    reject(
        "there are no images in {} or below it. The accepted endings are {}. For IDX data, name "
        "the images file itself.",
        root.string(), join(image_extensions(), " "));
  }
  return std::make_unique<Folder>(root, std::move(images));
}

}  // namespace passl
