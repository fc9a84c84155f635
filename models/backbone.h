// The network that turns images into features, as the trainer, the methods and the exports see it.
// They know it only through this class, whatever its architecture is.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/options.h"
#include "models/architecture.h"

namespace passl {

/// The scope that holds the backbone's variables, as in "backbone.conv1.weight".
constexpr std::string_view kBackboneScope = "backbone";

/// An architecture together with its name and its input format. It is an immutable value that is
/// cheap to copy, and it holds no weights: those belong to the Scope that it is applied in.
class Backbone {
 public:
  /// Makes a placeholder, which must be assigned to before it is used.
  Backbone() = default;
  /// Traces the architecture once, on symbolic images, to learn its sizes. It refuses an input
  /// format whose images are too small for the architecture.
  Backbone(std::string name, InputFormat input, std::shared_ptr<const Architecture> architecture);

  const std::string& name() const { return name_; }
  const InputFormat& input() const { return input_; }
  const Architecture& architecture() const { return *architecture_; }
  /// Returns the same architecture for other images.
  Backbone with_input(InputFormat input) const;
  /// Returns the same architecture for square images of another size.
  Backbone with_image_size(int64_t side) const;
  /// Returns the same backbone with batch-norm that keeps to its running statistics in training
  /// too.
  Backbone with_fixed_statistics() const;

  /// The type of a batch of input: [images, height, width, channels] of bytes, or of `master` if
  /// the backbone takes floats.
  TensorType input_type(int64_t images, DType master = DType::f32) const;

  /// Normalises `images` and applies the architecture. The images may have any size, but only those
  /// of the input format's size move the running statistics.
  Features features(const Scope& network, Tensor images) const;
  /// Returns just the pooled features, [images, feature_count()].
  Tensor operator()(const Scope& network, Tensor images) const {
    return features(network, images).pooled;
  }

  /// Acts like `features` with some patches masked. The architecture must have a token layout.
  TokenFeatures masked_features(const Scope& network, Tensor images, const PatchMask& mask) const;
  /// Returns the pooled features, and the maps of all stages from the first to the last.
  std::pair<Tensor, std::vector<Tensor>> features_and_stages(const Scope& network,
                                                             Tensor images) const;
  /// Acts like `features`, for a backbone that is not the student's: see Blocks.
  Features undivided_features(const Scope& network, Tensor images) const;

  int64_t feature_count() const { return summary_.feature_count; }
  /// The longer side of the last feature map, in cells.
  int64_t final_size() const { return summary_.final_size; }
  /// The number of values that the first block puts out for one image, times the architecture's
  /// relative work. It is a rough measure of the work and the memory that an image takes, from
  /// which an inference batch is chosen.
  int64_t activation_size() const { return summary_.activation_size; }
  /// The names of the blocks, indexed by Section::block.
  const std::vector<std::string>& block_names() const { return summary_.block_names; }
  /// The block of each weight that learns, by its name. The pooling counts with the last block.
  const std::map<std::string, int>& blocks_of_weights() const { return summary_.blocks_of_weights; }
  /// Whether any layer is a batch-norm, even a frozen one. If none is, an image's features do not
  /// depend on the other images in its batch.
  bool has_batch_norm() const { return summary_.has_batch_norm; }
  /// Whether any layer learns. None does if the recipe freezes the whole backbone.
  bool has_trainable_weights() const { return summary_.has_trainable_weights; }
  /// Whether the recipe freezes any block. A fixed patch projection or table of positions is none.
  bool has_fixed_weights() const { return summary_.has_fixed_weights; }

 private:
  /// What the constructor's trace showed.
  struct Summary {
    std::vector<std::string> block_names{};
    std::map<std::string, int> blocks_of_weights{};
    int64_t feature_count = 0;
    int64_t final_size = 0;
    int64_t activation_size = 0;
    bool has_batch_norm = false;
    bool has_trainable_weights = false;
    bool has_fixed_weights = false;
  };

  /// Returns the backbone's scope in a network, and the normalised images.
  std::pair<Scope, Tensor> begin(const Scope& network, Tensor images) const;
  Features forward(const Scope& network, Blocks& blocks, Tensor images) const;
  Summary summarize() const;

  std::string name_;
  InputFormat input_;
  std::shared_ptr<const Architecture> architecture_;
  bool has_fixed_statistics_ = false;
  Summary summary_;  // comes last, because its trace reads the other members
};

/// Builds the backbone that a recipe's `backbone` section describes, for images in this format.
Backbone read_backbone(Options options, const InputFormat& input);

}  // namespace passl
