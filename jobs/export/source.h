// What every export starts from: a checkpoint's model card, and its backbone in host memory.
#pragma once

#include <memory>
#include <optional>

#include "recipe/model_card.h"
#include "weights/checkpoint.h"
#include "weights/export/onnx_preprocessing.h"

namespace passl {

class ExportSource {
 public:
  /// Opens a checkpoint file or a run's folder, and loads the student's backbone in fp32.
  explicit ExportSource(const std::string& path);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const ModelCard& card() const { return card_; }
  const Backbone& backbone() const { return card_.backbone; }
  const Store& store() const { return *store_; }
  /// The backbone as a PyTorch state dict. This object must outlive the tensors.
  std::vector<TensorToWrite> tensors() const {
    return backbone_tensors(*store_, checkpoint_.step());
  }

  /// Returns the card's preprocessing if it is a centre crop after at most one resize, which is all
  /// that an ONNX export or timm's config can express.
  std::optional<OnnxPreprocessing> resize_and_crop() const;

 private:
  Checkpoint checkpoint_;
  ModelCard card_;
  std::unique_ptr<Backend> backend_;
  Trace trace_{Precision::fp32};
  std::unique_ptr<Store> store_;
};

}  // namespace passl
