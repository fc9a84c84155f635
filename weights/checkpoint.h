#pragma once

#include <filesystem>
#include <string>

#include "core/runtime/store.h"
#include "core/support/error.h"
#include "weights/safetensors.h"

/// The two files that hold weights (docs/formats.md). Both store convolutions as OIHW.
namespace passl {

/// Every variable of the training state, at its own precision.
void save_state(const std::filesystem::path& path, const Store& store, int64_t step,
                Metadata metadata);

/// The student's backbone alone, in fp32 and under torchvision's names. `store` must outlive them.
std::vector<TensorToWrite> backbone_tensors(const Store& store, int64_t step);
void save_backbone(const std::filesystem::path& path, const Store& store, int64_t step,
                   Metadata metadata);

/// A file that is sound, but from a later release.
class NewerFormat : public InputError {
 public:
  using InputError::InputError;
};

/// Either file, checked and open.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  bool has_training_state() const { return has_training_state_; }
  int64_t step() const { return step_; }
  bool has(const std::string& key) const { return file_.metadata().contains(key); }
  const std::string& metadata(const std::string& key) const;
  /// Metadata that is a whole number from 0 up.
  int64_t counter(const std::string& key) const;

  /// Fills all of the store's state, converting precision as needed. Any missing tensor is an
  /// error.
  void restore(Store& store) const;

 private:
  SafetensorsFile file_;
  bool has_training_state_ = false;
  int64_t step_ = 0;
};

}  // namespace passl
