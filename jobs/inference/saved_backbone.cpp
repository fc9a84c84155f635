#include "jobs/inference/saved_backbone.h"

#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/sources/pack.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/training/setup/run_folder.h"

namespace passl {
namespace {

/// A run that began from pretrained weights keeps them in its start.safetensors. Any other run's
/// starting weights follow from the seed in its checkpoint, so no other file is needed.
std::shared_ptr<const Checkpoint> checkpoint_for(const BackboneRequest& request,
                                                 const std::shared_ptr<const Checkpoint>& named) {
  if (!request.untrained || !named->has("start")) return named;
  const std::filesystem::path beside = std::filesystem::canonical(named->path()).parent_path();
  const RunFolder folder(beside.filename() == "earlier" ? beside.parent_path() : beside);
  if (!is_there(folder.start())) {
    reject(
        "{} began from pretrained weights, but there is no {} to compare it with. Name the run's "
        "own folder. Or save its start, by its command with -o max_steps=0 and another --output, "
        "and add that folder to --checkpoint.",
        request.checkpoint, folder.start().string());
  }
  return std::make_shared<const Checkpoint>(folder.start());
}

}  // namespace

SavedBackbone::SavedBackbone(const BackboneRequest& request)
    : SavedBackbone(request,
                    std::make_shared<const Checkpoint>(find_checkpoint(request.checkpoint))) {}

SavedBackbone::SavedBackbone(BackboneRequest request,
                             const std::shared_ptr<const Checkpoint>& named)
    : request_(std::move(request)),
      checkpoint_(checkpoint_for(request_, named)),
      card_(model_card(*checkpoint_, request_.range)) {}

SavedBackbone SavedBackbone::untrained() const {
  if (request_.untrained) return *this;
  BackboneRequest request = request_;
  request.untrained = true;
  return {std::move(request), checkpoint_};
}

Decoding SavedBackbone::decoding() const {
  Decoding decoding = card_.decoding;
  decoding.takes_masks = request_.takes_masks;
  if (decoding.reduce_to == 0) decoding.reduce_to = kAnyReduction;
  return decoding;
}

void SavedBackbone::load_into(Store& store) const {
  if (request_.untrained && !is_pretrained_start()) {
    store.initialize(checkpoint_->counter("seed"));
  } else {
    checkpoint_->restore(store);
  }
}

}  // namespace passl
