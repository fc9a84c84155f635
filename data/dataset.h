#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/codecs/decode.h"
#include "data/index/labels.h"
#include "data/index/omissions.h"

namespace passl {

/// Images in a fixed order. All methods are safe to call from many threads. A subclass overrides
/// `fetch` or `read`, and gets the other.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  /// Its path, or "FILE#INDEX" or "FILE#MEMBER" for an image within a file.
  virtual std::string name(int64_t index) const = 0;
  /// At least what is demanded, with its own channels and depth. The pixels are in `buffer` or last
  /// as long as the dataset. Throws BadImage.
  virtual Picture fetch(int64_t index, const Demand& demand, Image& buffer) const;
  /// All of it, as 8-bit RGB. Throws BadImage.
  virtual void read(int64_t index, Image& image) const;
  virtual Labels labels() const = 0;
  /// Of the names: changes if images are added, removed or reordered, but not if the dataset moves.
  virtual uint64_t fingerprint() const = 0;
  virtual Omissions omissions() const { return {}; }
  /// Whether training should skip augmentation and take random bytes as its views.
  virtual bool is_synthetic() const { return false; }
  /// Whether fetching decodes a file, so that a cache would save time.
  virtual bool decodes() const { return false; }
};

/// A dataset that differs from another only in what a subclass overrides.
class WrappedDataset : public Dataset {
 public:
  /// `source` must outlive it.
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

/// Between several paths that make one dataset.
constexpr char kPathSeparator = '\n';

/// Any of the sources in docs/data.md. Never empty.
std::unique_ptr<const Dataset> open_dataset(const std::string& paths,
                                            const Decoding& decoding = {});

/// For messages.
std::string describe_paths(const std::string& paths);
bool names_synthetic_data(const std::string& path);

}  // namespace passl
