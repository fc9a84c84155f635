#include "data/index/tree.h"

#include <algorithm>
#include <array>
#include <set>

#include <nlohmann/json.hpp>
#include <strings.h>

#include "core/support/text.h"
#include "data/codecs/dicom/dicom.h"
#include "data/index/path_words.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

bool has_ending(std::string_view name, std::string_view ending) {
  return name.size() > ending.size() &&
         strncasecmp(&name[name.size() - ending.size()], ending.data(), ending.size()) == 0;
}

/// WebDataset keeps files that are not samples in folders with names such as __meta__.
bool is_in_meta_folder(std::string_view path) {
  for (size_t end = path.find("__/"); end != std::string_view::npos;
       end = path.find("__/", end + 1)) {
    const size_t start = path.rfind('/', end) + 1;
    if (end >= start + 2 && path.substr(start, 2) == "__") return true;
  }
  return false;
}

/// Returns the file's ending with its dot, in lower case.
std::string ending_of(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return lowercase(name.substr(std::min(name.size(), name.rfind('.'))));
}

/// Whether the file is one of the notes, tables and scripts that usually lie beside images.
bool is_note(std::string_view path) {
  static const std::set<std::string, std::less<>> notes{
      ".bib",  ".cfg",   ".cls", ".csv", ".db",   ".doc", ".docx", ".html", ".ini", ".ipynb",
      ".json", ".jsonl", ".log", ".md",  ".md5",  ".prj", ".py",   ".rst",  ".sh",  ".tfw",
      ".toml", ".tsv",   ".txt", ".xls", ".xlsx", ".xml", ".xmp",  ".yaml", ".yml"};
  const std::string name = lowercase(path.substr(path.rfind('/') + 1));
  return notes.contains(ending_of(path)) || name.starts_with("readme") ||
         name.starts_with("licen") || name == "dicomdir";
}

/// Describes a file that is not an image. Returns nothing for a note, which needs no warning.
std::optional<Omission> omission_for(std::string_view path) {
  if (is_note(path)) return std::nullopt;
  const std::string kind =
      has_no_ending(path) ? "files without a known ending" : ending_of(path) + " files";
  if (is_archive(path))
    return Omission{kind, "Archives that lie beside images must be named, as in *.tar.", ""};
  return Omission{kind, "If they are images, convert them to PNG or TIFF.", ""};
}

}  // namespace

const std::vector<std::string>& image_extensions() {
  static const std::vector<std::string> extensions{
      ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif",   ".tiff", ".ppm",
      ".pgm", ".gif",  ".jp2",  ".j2k", ".svs", ".dcm",  ".dicom", ".ima",  ".npy"};
  return extensions;
}

bool has_image_extension(std::string_view name) {
  return std::ranges::any_of(image_extensions(),
                             [&](const std::string& ending) { return has_ending(name, ending); });
}

bool has_common_extension(std::string_view name) {
  constexpr size_t kCommonEndings = 10;
  return std::ranges::any_of(std::span(image_extensions()).first(kCommonEndings),
                             [&](const std::string& ending) { return has_ending(name, ending); });
}

bool has_no_ending(std::string_view path) {
  const std::string ending = ending_of(path);
  return ending.size() < 2 || ending.size() > 7 ||
         std::isalpha(static_cast<unsigned char>(ending[1])) == 0;
}

bool is_array(std::string_view path) { return has_ending(path, ".npy"); }

bool is_archive(std::string_view path) {
  return std::ranges::any_of(std::array{".tar", ".tar.gz", ".tgz", ".zip"},
                             [&](const char* ending) { return has_ending(path, ending); });
}

void ImageKinds::observe(std::string_view path, const ReadStart& read_start) try {
  constexpr int64_t kMostOpened = 8;
  if (!has_image_extension(path) && has_no_ending(path) && !is_note(path) &&
      ++without_ending_ <= kMostOpened)
    has_bare_dicom_ |= is_dicom(read_start(kDicomSignatureEnd));
} catch (const BadImage&) {
  return;  // the next file may tell
}

bool ImageKinds::includes(std::string_view path, int reader_version) const {
  if (reader_version == 1) return has_common_extension(path);
  return has_image_extension(path) || (has_bare_dicom_ && has_no_ending(path) && !is_note(path));
}

bool is_hidden_or_system(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "lost+found" ||
         name == "$RECYCLE.BIN" || name == "System Volume Information";
}

bool is_sidecar(std::string_view path) {
  return has_ending(path, ".cls") || has_ending(path, ".json");
}

std::string label_in_sidecar(std::string_view path, std::string_view content) {
  if (has_ending(path, ".cls"))
    return std::string(content.substr(0, content.find_first_of(std::string_view("\r\n\0", 3))));
  const auto is_outer = [](int depth, nlohmann::json::parse_event_t /*event*/,
                           const nlohmann::json& /*value*/) { return depth <= 1; };
  const nlohmann::json fields =
      nlohmann::json::parse(content, is_outer, /*allow_exceptions=*/false);
  for (const char* key : {"label", "cls", "class"}) {
    const auto found = fields.find(key);
    if (found == fields.end()) continue;
    if (found->is_string()) {
      const auto& label = found->get_ref<const std::string&>();
      return label.substr(0, label.find('\0'));
    }
    if (found->is_number() || found->is_boolean()) return found->dump();
  }
  return "";
}

bool Listing::add(std::string_view path, std::optional<std::string_view> label) {
  const bool is_first_version = reader_version_ == 1;
  const bool is_image = kinds_.includes(path, reader_version_);
  if (!is_first_version && is_in_meta_folder(path)) {
    if (is_image)
      omissions_.add({"images in folders named like __meta__",
                      "Rename the folder if they are samples.", place_ + std::string(path)});
    return false;
  }
  if (is_image) {
    images_.add(path);
  } else if (is_first_version ? label && path.ends_with(".cls") : is_sidecar(path)) {
    if (label != "")
      sidecars_.push_back({std::string(path), std::optional<std::string>(label), images_.size()});
  } else if (std::optional<Omission> omission = omission_for(path)) {
    omission->example = place_ + std::string(path);
    omissions_.add(*omission);
  }
  return is_image;
}

std::vector<Listing::Sidecar> Listing::sidecars_with_labels() const {
  // JSON files may hold only captions, and there may be millions. If the first few hold no label,
  // the rest are not read.
  constexpr int kMostWithoutLabel = 50;
  std::vector<Sidecar> found;
  int tried = 0;
  for (Sidecar sidecar : sidecars_) {
    if (!sidecar.label && found.empty() && has_ending(sidecar.path, ".json") &&
        ++tried > kMostWithoutLabel)
      continue;
    try {
      if (!sidecar.label)
        sidecar.label = label_in_sidecar(sidecar.path, read_encoded(place_ + sidecar.path));
    } catch (const BadImage&) {
      continue;  // its image then counts as unlabelled
    }
    if (sidecar.label != "") found.push_back(std::move(sidecar));
  }
  return found;
}

// This follows WebDataset's rule that consecutive files with one key are a sample. A repeated name
// starts the next sample. If dots are a part of the images' names, one key has many labels, and
// each label goes to the image with exactly its stem.
Listing::SidecarLabels Listing::sidecar_labels() const {
  const std::vector<Sidecar> sidecars = sidecars_with_labels();
  if (sidecars.empty()) return {};
  SidecarLabels labels{std::vector<std::string>(images_.size()), {}};
  // The next three variables describe the current sample.
  std::vector<int64_t> images;
  std::map<std::string, std::string, std::less<>> by_stem;
  std::set<std::string> paths;
  const auto end_sample = [&] {
    for (const int64_t index : images) {
      const auto own =
          by_stem.size() == 1 ? by_stem.begin() : by_stem.find(stem_of(images_[index]));
      if (own != by_stem.end()) labels.of_image[index] = own->second;
    }
    if (images.size() < by_stem.size()) labels.spare.merge(by_stem);
    images.clear();
    by_stem.clear();
    paths.clear();
  };
  const auto enter = [&](const std::string& path) {
    if (!paths.empty() && (key_of(*paths.begin()) != key_of(path) || paths.contains(path)))
      end_sample();
    paths.insert(path);
  };
  auto sidecar = sidecars.begin();
  for (int64_t i = 0; i <= images_.size(); ++i) {
    for (; sidecar != sidecars.end() && sidecar->images_before == i; ++sidecar) {
      enter(sidecar->path);
      std::string& label = by_stem[std::string(stem_of(sidecar->path))];
      if (label.empty() || has_ending(sidecar->path, ".cls")) label = sidecar->label.value_or("");
    }
    if (i == images_.size()) break;
    enter(images_[i]);
    images.push_back(i);
  }
  end_sample();
  return labels;
}

}  // namespace passl
