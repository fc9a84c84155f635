#pragma once

#include <functional>
#include <memory>

#include "data/dataset.h"
#include "data/inspect/tally.h"
#include "data/loading/batches.h"
#include "eval/features/encoder.h"
#include "eval/numerics/collectives.h"
#include "jobs/datasets/data_counts.h"
#include "jobs/inference/saved_backbone.h"
#include "recipe/device_choice.h"

/// Runs a saved backbone over datasets, for embedding, probing and Python's Encoder.
namespace passl {

/// The problems that an extraction met, summed over all ranks.
struct Extraction {
  int64_t unreadable = 0;
  PixelLosses losses{};
};

/// Returns how many images an Encoder should take at once on this device.
int64_t batch_size_for(const Backbone& backbone, const DeviceChoice& device);

/// A checkpoint's backbone on a device, with the preprocessing that it was saved with.
class FeatureExtractor {
 public:
  /// Each rank of a node takes its own GPU.
  explicit FeatureExtractor(SavedBackbone saved, ProcessGroup& process_group = single_process(),
                            EncoderOutput output = {});
  /// Opens the requested checkpoint first.
  explicit FeatureExtractor(const BackboneRequest& request,
                            ProcessGroup& process_group = single_process())
      : FeatureExtractor(SavedBackbone(request), process_group) {}

  const SavedBackbone& saved() const { return saved_; }
  const ModelCard& card() const { return saved_.card(); }
  Decoding decoding() const { return saved_.decoding(); }
  int64_t feature_count() const { return encoder_.feature_count(); }
  Shape feature_shape() const { return encoder_.feature_shape(); }
  ProcessGroup& process_group() const { return process_group_; }
  /// Returns a back end for fp32 work on the features, on the same device as the backbone.
  Backend& backend() { return fp32_backend_ ? *fp32_backend_ : *backend_; }

  /// Encodes this rank's contiguous shard of the dataset, and calls `sink` for each image in order.
  /// Unreadable images are named in warnings and left out. All ranks must call it.
  ///
  /// With `after_turn`, the ranks take the dataset's batches in turn instead, and all of them call
  /// it whenever each has had its turn.
  Extraction extract(const Dataset& dataset, const Encoder::Sink& sink,
                     const std::function<void()>& after_turn = {});
  /// Calls `extract`, and then refuses the data if too much of it was unreadable or was on another
  /// scale than the model's.
  DataCounts extract_checked(const Dataset& dataset, const Encoder::Sink& sink,
                             const std::function<void()>& after_turn = {});
  /// Refuses images that are on another scale than the model's, and warns of lesser losses.
  void check_scale(const PixelLosses& losses, const Dataset& dataset) const;

  /// Encodes the whole dataset on this rank, and prints nothing. Unreadable images go to `bad`.
  void embed(const Dataset& dataset, BadImages& bad, const Encoder::Sink& sink);
  /// Encodes the first view of each row of a batch, which may have any number of rows.
  void embed(const Batch& batch, const Encoder::Sink& sink);

  /// Refuses the checkpoint if the features that it gave for `sample` are not all finite.
  void require_finite(std::span<const float> features, const Dataset& dataset,
                      int64_t sample) const;

 private:
  ProcessGroup& process_group_;
  SavedBackbone saved_;
  DeviceChoice device_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Backend> fp32_backend_;  // set only if `backend_` computes in fp64 alone
  Encoder encoder_;
};

}  // namespace passl
