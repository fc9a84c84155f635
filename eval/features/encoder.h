#pragma once

#include <functional>
#include <memory>

#include "core/runtime/batch_source.h"
#include "core/runtime/host_transfers.h"
#include "core/runtime/program.h"
#include "models/backbone.h"

/// Runs a backbone for inference on batches of a fixed size.
namespace passl {

/// What an encoder's "features" are, if they are not the pooled ones.
struct EncoderOutput {
  int64_t classes = 0;    // above 0, it includes the classifier, and gives that many logits
  bool is_dense = false;  // it gives the last map, [height, width, channels]
};

/// A frozen backbone. Batch-norm uses its running statistics, so an image's features do not depend
/// on the other images.
class Encoder {
 public:
  using Sink = std::function<void(int64_t sample, std::span<const float> features)>;

  /// The caller must initialise or restore `store()` before the first `embed`.
  Encoder(const Backbone& backbone, Precision precision, int64_t batch_size, Backend& backend,
          EncoderOutput output = {});

  Store& store() { return *store_; }
  size_t memory_bytes() const { return trace_.variables.total_bytes() + program_->arena_bytes(); }
  int64_t batch_size() const { return output_->type.shape.front(); }
  /// The shape and the size of one image's features.
  Shape feature_shape() const {
    return {output_->type.shape.begin() + 1, output_->type.shape.end()};
  }
  int64_t feature_count() const { return output_->type.elements() / batch_size(); }

  /// Encodes the batch's first view, and calls `sink` for each row that is not padding.
  void embed(const Batch& batch, const Sink& sink);

 private:
  Trace trace_;
  const Variable* input_;
  const Variable* output_ = nullptr;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<HostTransfers> transfers_;
};

}  // namespace passl
