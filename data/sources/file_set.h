#pragma once

#include <filesystem>
#include <utility>

#include "data/sources/sources.h"

/// Datasets in which each image is a file of its own.
namespace passl {

/// Image files whose paths are absolute, or relative to a root folder.
class FileSet : public Dataset {
 public:
  FileSet(const std::filesystem::path& root, Decoding decoding)
      : root_((root / "").string()), decoding_(std::move(decoding)) {}

  virtual const NameTable& paths() const = 0;

  int64_t size() const final { return paths().size(); }
  uint64_t fingerprint() const final { return paths().hash(); }
  bool decodes() const final { return true; }

  std::string name(int64_t index) const final {
    std::string path;
    write_path(index, path);
    return path;
  }

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const final {
    thread_local std::string path;
    write_path(index, path);
    return decode_picture(read_encoded(path), decoding_, demand, buffer);
  }

 private:
  void write_path(int64_t index, std::string& path) const {
    path = root_;
    paths().append_to(path, index);
    if (path[root_.size()] == '/') path.erase(0, root_.size());
  }

  std::string root_;
  Decoding decoding_;
};

/// Files that the user has named, in a list or on the command line.
class NamedFiles final : public FileSet {
 public:
  struct Content {
    NameTable paths;
    Labels labels;
    Omissions omissions{};
  };

  static SourcePart open(const std::filesystem::path& root, Content content,
                         const Decoding& decoding) {
    auto files = std::make_unique<NamedFiles>(root, std::move(content), decoding);
    const NameTable* paths = &files->paths();
    return {std::move(files), paths};
  }

  NamedFiles(const std::filesystem::path& root, Content content, Decoding decoding)
      : FileSet(root, std::move(decoding)), content_(std::move(content)) {}

  const NameTable& paths() const override { return content_.paths; }
  Labels labels() const override { return content_.labels; }
  Omissions omissions() const override { return content_.omissions; }

 private:
  Content content_;
};

}  // namespace passl
