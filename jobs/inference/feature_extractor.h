#pragma once

#include <memory>
#include <string>

#include "data/dataset.h"
#include "data/loading/batches.h"
#include "eval/features/encoder.h"
#include "eval/numerics/collectives.h"
#include "jobs/datasets/data_counts.h"
#include "recipe/recipe.h"
#include "weights/checkpoint.h"

namespace passl {

/// Which weights to run, and how.
struct BackboneRequest {
  std::string checkpoint;  // either file of a run, or its folder
  bool untrained = false;  // use the weights that the run began with
  Precision precision = Precision::fp32;
  std::string device = "auto";  // or cpu, cuda or cuda:N
  std::string range{};          // "LOW,HIGH", in the place of the checkpoint's data.range
  std::optional<double> unreadable_share{};  // the most to put up with; by default, a small one
  bool takes_masks = false;
};

/// What became of the images of an extraction, on all ranks.
struct Extraction {
  int64_t unreadable = 0;
  PixelLosses losses;
};

/// Images in one of an Encoder's batches.
int64_t batch_size_for(const Backbone& backbone, const DeviceChoice& device);

/// The file that holds the request's weights. For `untrained`, that is the run's start.safetensors,
/// unless the run began with the random weights of its seed.
Checkpoint open_checkpoint(const BackboneRequest& request);

/// How the images for that checkpoint are to be opened.
Decoding decoding_for(const BackboneRequest& request);

/// A checkpoint's backbone, with the preprocessing that it was saved with.
class FeatureExtractor {
 public:
  /// Each rank of a node takes its own GPU.
  explicit FeatureExtractor(const BackboneRequest& request,
                            ProcessGroup& process_group = single_process());

  int64_t feature_count() const { return encoder_.feature_count(); }
  const ModelCard& card() const { return card_; }
  /// As decoding_for, without reading the checkpoint again.
  Decoding decoding() const;
  const std::string& checksum() const { return checkpoint_.metadata("checksum"); }
  /// For work in fp32 on the same device.
  Backend& backend() { return probes_backend_ ? *probes_backend_ : *backend_; }

  /// Passes on the features of this rank's run of the images, in order. Unreadable images are named
  /// and left out. All ranks must call it.
  Extraction extract(const Dataset& dataset, const Encoder::Sink& sink);
  /// The same, and then refuses the data if too much of it was unreadable or on another scale.
  DataCounts extract_checked(const Dataset& dataset, const Encoder::Sink& sink);
  /// Refuses images on another scale than the model's, and warns of lesser losses.
  void check_scale(const PixelLosses& losses, const Dataset& dataset) const;
  /// As `extract`, for all of them on this rank, in silence. `bad` hears of the unreadable ones.
  void embed(const Dataset& dataset, BadImages& bad, const Encoder::Sink& sink);

  /// Passes on the features of each row's first view, in a batch of any size.
  void embed(const Batch& batch, const Encoder::Sink& sink);

  /// Refuses the checkpoint if they are not.
  void require_finite(std::span<const float> features, const Dataset& dataset,
                      int64_t sample) const;

 private:
  ProcessGroup& process_group_;
  BackboneRequest request_;
  Checkpoint checkpoint_;
  ModelCard card_;
  DeviceChoice device_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Backend> probes_backend_;  // if that one computes only in fp64
  Encoder encoder_;
};

}  // namespace passl
