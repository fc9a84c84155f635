#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "jobs/inference/backbone_request.h"
#include "recipe/model_card.h"
#include "weights/checkpoint.h"

/// Opens the MODEL that a BackboneRequest names (docs/weights.md), whoever made it.
namespace passl {

class PublicModel;

/// A request together with its open model: a checkpoint of ours, or a public model. Opening a
/// checkpoint reads all of it to verify the checksum, so a job does that once and passes this
/// object on. Copies share the open files, which stay readable even if a running trainer replaces
/// them.
class SavedBackbone {
 public:
  /// Downloads the model first, if it is on the hub and not in the cache.
  explicit SavedBackbone(const BackboneRequest& request);

  /// Returns the same request for the weights that the run began with. For a public model, those
  /// are random weights in the same architecture.
  SavedBackbone untrained() const;

  /// Returns the model for the bands that these images have. Only a public RGB model changes, and
  /// only if the images are neither grey nor RGB and the request has no `channels`.
  SavedBackbone fitted_to(const Dataset& dataset) const;

  /// Returns the model with the image size of `other`, and with its resizing and cropping.
  SavedBackbone framed_like(const ModelCard& other) const;

  const BackboneRequest& request() const { return request_; }
  /// The name for messages: the file of a checkpoint, or a public model as the user named it.
  std::string name() const;
  /// The checkpoint, or null if the model is a public one.
  const Checkpoint* checkpoint() const { return checkpoint_.get(); }
  /// The files that hold the model, which no output may replace.
  std::vector<std::filesystem::path> files() const;
  /// The optimiser step at which the weights were saved. It is 0 for a public model.
  int64_t step() const { return checkpoint_ ? checkpoint_->step() : 0; }

  /// The model's card, with the request's range, image size and bands if it has them.
  const ModelCard& card() const { return card_; }
  /// The metadata that describes this model in a checkpoint: card(), and how its run began.
  Metadata metadata() const;
  /// Returns how to decode images for this backbone.
  Decoding decoding() const;
  /// Whether these are a run's starting weights, and were pretrained rather than random.
  bool is_pretrained_start() const;
  /// Returns a hash of the weights' files, which is the same in every release.
  std::string checksum() const;
  /// Returns a short text that is equal for two models only if their weights and their cards are.
  /// It does not depend on where the files lie, nor on the request's precision and device.
  std::string fingerprint() const;

  /// Fills a store, in which card().backbone was traced, with the weights. The variables have
  /// timm's names, so backbone_tensors(store, step()) is then the model as a state dict.
  void load_into(Store& store) const;

 private:
  /// Opens the run's start if that was asked for, and reads the card.
  void resolve();
  bool is_random() const { return request_.untrained && !is_pretrained_start(); }

  BackboneRequest request_;
  std::shared_ptr<const Checkpoint> checkpoint_;  // exactly one of these two is set
  std::shared_ptr<const PublicModel> public_model_;
  ModelCard card_;
};

}  // namespace passl
