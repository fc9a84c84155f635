#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/codecs/decode.h"
#include "data/index/labels.h"
#include "data/index/omissions.h"

/// The interface to every source of images, and the function that opens one from a user's paths.
namespace passl {

/// Images in a fixed order. Every member function is safe to call from many threads.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  /// Returns the image's path, or "FILE#INDEX" or "FILE#MEMBER" for an image within a file.
  virtual std::string name(int64_t index) const = 0;
  /// Returns at least the demanded part of an image, with the image's own channels and depth. The
  /// pixels either are in `buffer` or live as long as the dataset. Throws BadImage.
  virtual Picture fetch(int64_t index, const Demand& demand, Image& buffer) const = 0;
  virtual Labels labels() const = 0;
  /// Returns a hash that changes if images are added, removed or reordered, but not if the dataset
  /// is moved. For image files it covers the names and not the pixels.
  virtual uint64_t fingerprint() const = 0;
  /// Describes the files that the source holds but that are not among its images.
  virtual Omissions omissions() const { return {}; }
  /// Whether training should skip augmentation and take random bytes as its views.
  virtual bool is_synthetic() const { return false; }
  /// Whether fetching decodes a file, so that a cache would save time.
  virtual bool decodes() const { return false; }
};

/// A base for datasets that add something to another one. It forwards the size, names and labels,
/// and a subclass supplies `fetch`.
class WrappedDataset : public Dataset {
 public:
  /// `source` must outlive this object.
  explicit WrappedDataset(const Dataset& source) : source_(source) {}

  int64_t size() const override { return source_.size(); }
  std::string name(int64_t index) const override { return source_.name(index); }
  Labels labels() const override { return source_.labels(); }
  uint64_t fingerprint() const override { return source_.fingerprint(); }
  Omissions omissions() const override { return source_.omissions(); }
  bool is_synthetic() const override { return source_.is_synthetic(); }

 protected:
  const Dataset& source_;
};

/// This character separates the paths in a string that names several as one dataset.
constexpr char kPathSeparator = '\n';

/// Opens any of the sources in docs/data.md. Throws InputError if `paths` lead to no images.
std::unique_ptr<const Dataset> open_dataset(const std::string& paths,
                                            const Decoding& decoding = {});

/// Returns each image's cell in the column with this heading, for a dataset that was opened from
/// `paths`. Throws InputError unless all of those are lists with such a column.
std::vector<std::string> column_of(const Dataset& dataset, const std::string& paths,
                                   const std::string& heading, const Decoding& decoding = {});

/// Shortens several paths for a message, as in "a.tar and 99 more".
std::string describe_paths(const std::string& paths);
/// Whether the path is "synthetic" or "synthetic:COUNT".
bool names_synthetic_data(const std::string& path);

}  // namespace passl
