// What every export starts from: a model's card, and its backbone in host memory.
#pragma once

#include <memory>
#include <optional>

#include "jobs/inference/classifier.h"
#include "weights/export/onnx_preprocessing.h"

namespace passl {

class ExportSource {
 public:
  /// Loads the model's backbone in fp32. If it is a ViT that resizes its table of positions in
  /// another way than timm does, the table is resized here, once, and the card says so.
  explicit ExportSource(const SavedBackbone& saved);

  const std::string& name() const { return name_; }
  int64_t step() const { return step_; }
  /// The metadata that describes the model, as a checkpoint has it.
  const Metadata& metadata() const { return metadata_; }
  const ModelCard& card() const { return card_; }
  const Backbone& backbone() const { return card_.backbone; }
  const Store& store() const { return *weights_->store; }
  /// The backbone as a PyTorch state dict. This object must outlive the tensors.
  std::vector<TensorToWrite> tensors() const { return backbone_tensors(store(), step_); }

  /// Saves the backbone as a checkpoint. A classifier gets the names that it has in timm.
  void save(const std::filesystem::path& path, const std::optional<Classifier>& classifier,
            const Metadata& more = {}) const;

  /// Returns the card's preprocessing if it is a centre crop after at most one resize or stretch,
  /// which is all that an ONNX export or timm's config can express.
  std::optional<OnnxPreprocessing> resize_and_crop() const;

 private:
  /// A backbone's variables, and the memory for their values.
  struct Weights {
    Weights(const Backbone& backbone, Backend& backend);

    Trace trace{Precision::fp32};
    std::unique_ptr<Store> store;
  };

  void resize_positions_for_timm();

  std::string name_;
  int64_t step_;
  Metadata metadata_;
  ModelCard card_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Weights> weights_;
};

}  // namespace passl
