#pragma once

#include <memory>

#include "jobs/inference/backbone_request.h"
#include "recipe/model_card.h"
#include "weights/checkpoint.h"

/// Finds and opens the weights that a BackboneRequest names.
namespace passl {

/// A request together with its open checkpoint. Opening a checkpoint reads all of it to verify the
/// checksum, so a job does that once and passes this object on. Copies share the open file, which
/// stays readable even if a running trainer replaces it.
class SavedBackbone {
 public:
  explicit SavedBackbone(const BackboneRequest& request);

  /// Returns the same request for the weights that the run began with.
  SavedBackbone untrained() const;

  const BackboneRequest& request() const { return request_; }
  const Checkpoint& checkpoint() const { return *checkpoint_; }
  /// The checkpoint's model card, with the request's `range` if it has one.
  const ModelCard& card() const { return card_; }
  /// Returns how to decode images for this backbone.
  Decoding decoding() const;
  /// Whether these are a run's starting weights, and were pretrained rather than random.
  bool is_pretrained_start() const { return request_.untrained && checkpoint_->has("start"); }

  /// Fills the store of an Encoder with the weights.
  void load_into(Store& store) const;

 private:
  SavedBackbone(BackboneRequest request, const std::shared_ptr<const Checkpoint>& named);

  BackboneRequest request_;
  std::shared_ptr<const Checkpoint> checkpoint_;
  ModelCard card_;
};

}  // namespace passl
