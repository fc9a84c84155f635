#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/image.h"

namespace passl {

/// Empty for a dataset without labels.
struct Labels {
  std::vector<std::string> classes{};
  std::vector<int32_t> of_image{};  // indices into `classes`
  std::string obstacle{};           // why there are none
};

/// Images in a fixed order. All methods are safe to call from many threads.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  /// Its path, or "FILE#INDEX" for an image within a file.
  virtual std::string name(int64_t index) const = 0;
  /// Throws BadImage.
  virtual void read(int64_t index, Image& image) const = 0;
  virtual Labels labels() const = 0;
  /// Changes if images are added, removed or reordered, but not if the dataset moves.
  virtual uint64_t fingerprint() const = 0;
  /// Something that the user should hear about this data, if anything.
  virtual std::string caveat() const { return ""; }
  /// Whether training should skip augmentation and take random bytes as its views.
  virtual bool is_synthetic() const { return false; }
};

/// An image folder, an IDX images file, "synthetic" or "synthetic:COUNT". Never empty.
std::unique_ptr<const Dataset> open_dataset(const std::string& path);

bool names_synthetic_data(const std::string& path);

/// The median shorter side of a sample of the images. Refuses a dataset that is mostly unreadable.
int typical_side(const Dataset& dataset);

}  // namespace passl
