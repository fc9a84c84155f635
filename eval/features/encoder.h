#pragma once

#include <functional>
#include <memory>

#include "core/runtime/batch_source.h"
#include "core/runtime/host_transfers.h"
#include "core/runtime/program.h"
#include "models/backbone.h"

/// Runs a backbone for inference on batches of a fixed size.
namespace passl {

/// A frozen backbone. Batch-norm uses its running statistics, so an image's features do not depend
/// on the other images.
class Encoder {
 public:
  using Sink = std::function<void(int64_t sample, std::span<const float> features)>;

  /// The caller must initialise or restore `store()` before the first `embed`. If `classes` is
  /// above 0, the encoder includes the classifier, and its "features" are that many logits.
  Encoder(const Backbone& backbone, Precision precision, int64_t batch_size, Backend& backend,
          int64_t classes = 0);

  Store& store() { return *store_; }
  size_t memory_bytes() const { return trace_.variables.total_bytes() + program_->arena_bytes(); }
  int64_t batch_size() const { return output_->type.rows(); }
  int64_t feature_count() const { return output_->type.columns(); }

  /// Encodes the batch's first view, and calls `sink` for each row that is not padding.
  void embed(const Batch& batch, const Sink& sink);

 private:
  Trace trace_;
  const Variable* input_;
  const Variable* output_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<HostTransfers> transfers_;
};

}  // namespace passl
