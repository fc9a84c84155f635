// Writes and reads our two kinds of checkpoint: the whole training state, and the backbone alone
// (docs/formats.md). Both are safetensors files with PyTorch's tensor layouts.
#pragma once

#include <filesystem>
#include <string>

#include "core/runtime/store.h"
#include "core/support/error.h"
#include "weights/safetensors.h"

namespace passl {

/// Saves every variable of the training state, each at its own precision.
void save_state(const std::filesystem::path& path, const Store& store, int64_t step,
                Metadata metadata);

/// Returns the student's backbone as a PyTorch state dict in fp32. `store` must outlive the
/// tensors.
std::vector<TensorToWrite> backbone_tensors(const Store& store, int64_t step);
/// Saves the tensors that backbone_tensors returns, and those of a classifier if there is one.
void save_backbone(const std::filesystem::path& path, const Store& store, int64_t step,
                   Metadata metadata, const std::vector<TensorToWrite>& classifier = {});

/// Thrown for a checkpoint that is undamaged, but was written by a later release.
class NewerFormat : public InputError {
 public:
  using InputError::InputError;
};

/// An open checkpoint of either kind, whose checksum and format version have been checked.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path);
  /// Takes a file that is open already, which saves reading it again for its checksum.
  explicit Checkpoint(SafetensorsFile file);

  const std::filesystem::path& path() const { return file_.path(); }
  bool has_training_state() const { return has_training_state_; }
  int64_t step() const { return step_; }
  bool has(const std::string& key) const { return file_.metadata().contains(key); }
  /// Returns a value of the metadata, and refuses the file as damaged if it lacks the key.
  const std::string& metadata(const std::string& key) const;
  /// Returns a value of the metadata that must be a whole number from 0 up.
  int64_t counter(const std::string& key) const;

  /// Fills all of the store's state, converting precision as needed. Any missing tensor is an
  /// error.
  void restore(Store& store) const;

  bool has_tensor(const std::string& name) const { return file_.type(name).present(); }
  /// Returns a tensor's values, and refuses the file as damaged if it lacks the tensor.
  std::vector<double> values(const std::string& name) const;

 private:
  SafetensorsFile file_;
  bool has_training_state_ = false;
  int64_t step_ = 0;
};

}  // namespace passl
