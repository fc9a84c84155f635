// The interface between a backbone's layers and the rest of the trainer, and the table of the
// architectures that a recipe can name. Each architecture has a file in models/backbones/.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/settings/options.h"
#include "models/input_format.h"
#include "models/scope.h"

namespace passl {

/// What a backbone computes from a batch of images.
struct Features {
  Tensor map;     // [images, height, width, features]
  Tensor pooled;  // [images, features]
};

/// How a transformer turns an image into tokens.
struct TokenLayout {
  int64_t patch_size;
  int64_t prefix;  // the tokens that precede the patches, such as the class token
  /// Whether a token carries its position with it, so that others can be left out.
  bool can_drop_tokens;
};

/// Keeps some patches of each image from a transformer. Either tensor may be absent.
struct PatchMask {
  Tensor kept{};    // [images, count]: the places of the only tokens to encode, the prefix included
  Tensor hidden{};  // [images, patches, 1]: 1 for a patch that a mask token replaces, and else 0
};

/// What a transformer computes from masked images.
struct TokenFeatures {
  Tensor tokens;  // [images, tokens, features], the prefix included
  Tensor pooled;  // [images, features]
};

/// Divides a backbone's forward pass into consecutive, named blocks. A pipeline is cut only between
/// blocks, and activations are recomputed block by block.
class Blocks {
 public:
  /// A network that is not the student's has blocks of its own, which no pipeline cuts. With
  /// `is_undivided`, all of it counts as part of the student's first block, where the pixels are.
  explicit Blocks(Graph& graph, bool is_undivided = false, int pixels = -1)
      : graph_(&graph), is_undivided_(is_undivided), pixels_(pixels) {}

  /// Starts the next block. Every operation and variable belongs to it until the next call.
  void begin(std::string name);
  /// Ends the last block. What follows, such as pooling, runs together with the heads.
  void end() {
    if (!is_undivided_) graph_->enter({});
  }

  /// Marks a map [images, height, width, features] as one that detection and segmentation build on.
  void add_stage(Tensor map) { stages_.push_back(map); }
  const std::vector<Tensor>& stages() const { return stages_; }

  /// The Tensor::id of the images before their normalisation, by which passes can share work.
  int pixels() const { return pixels_; }

  /// The names of the blocks so far, indexed by Section::block.
  const std::vector<std::string>& names() const { return names_; }

 private:
  Graph* graph_;
  bool is_undivided_;
  int pixels_;
  std::vector<std::string> names_;
  std::vector<Tensor> stages_;
};

/// What timm's config.json must say for timm to build the same backbone.
struct TimmModel {
  std::string classifier{};  // timm's name for the classifier layer, which our files leave out
  std::string first_conv{};  // timm's name for the layer that reads the pixels
  std::string obstacle{};    // why timm cannot build this backbone; empty if it can
  /// The name of the model in timm. If it is empty, timm knows the backbone by our name.
  std::string architecture{};
  /// The entries of `model_args` beside `in_chans`. Each value is JSON text.
  std::vector<std::pair<std::string, std::string>> arguments{};
  /// Why timm's features differ slightly from ours; empty if they do not.
  std::string caveat{};
};

/// The image sizes that an architecture takes. Both numbers apply to the height and to the width.
struct ImageSizes {
  int64_t smallest = 1;
  /// The first layer cuts the image into patches of this side. It ignores the pixels that are left
  /// over at the right and at the bottom, as PyTorch's convolution does.
  int64_t multiple = 1;
};

/// The layers of one kind of backbone, with their sizes already chosen. Whatever a forward pass can
/// show, such as the number of features, Backbone derives from one, so it has no function here.
class Architecture {
 public:
  virtual ~Architecture() = default;

  /// Applies the layers to `images`, which are normalised and [images, height, width, channels].
  /// It must begin a block before its first layer.
  virtual Features forward(const Scope& scope, Blocks& blocks, Tensor images) const = 0;

  /// The key of the recipe's `backbone` section that freezes layers, for use in messages.
  virtual std::string_view freezing_key() const { return "name"; }

  /// Only a transformer has one, and only a transformer needs `forward_masked`.
  virtual std::optional<TokenLayout> token_layout() const { return std::nullopt; }
  virtual TokenFeatures forward_masked(const Scope& scope, Blocks& blocks, Tensor images,
                                       const PatchMask& mask) const;

  virtual ImageSizes image_sizes() const { return {}; }

  /// Roughly how many times the work of a ResNet it does for each value that its first block puts
  /// out. Inference takes batches that are smaller by this factor.
  virtual int64_t relative_work() const { return 1; }

  /// The name on the hub of ImageNet's weights for this architecture, or nothing if there are none.
  virtual std::string public_weights() const { return ""; }

  virtual TimmModel timm_model() const { return {.obstacle = "timm has no such architecture"}; }
};

/// Architectures that share their code and their recipe keys, such as the ResNets of every depth.
struct ArchitectureFamily {
  /// The values of `backbone.name` that choose this family.
  std::vector<std::string> names;
  /// The keys beside `name` that decide which function a set of weights computes. A run that starts
  /// from weights inherits these keys from them.
  std::vector<std::string> structural_keys;
  /// Reads the other keys of the `backbone` section.
  std::shared_ptr<const Architecture> (*read)(const std::string& name, Options& options,
                                              const InputFormat& input);
};

/// Every value that `backbone.name` may have. The first one is the default.
std::vector<std::string> architecture_names();

/// Builds the architecture `name`, which must be one of those, from a recipe's `backbone` section.
std::shared_ptr<const Architecture> read_architecture(const std::string& name, Options& options,
                                                      const InputFormat& input);

/// The structural keys of all families as full paths, beginning with "backbone.name".
std::vector<std::string> structural_backbone_keys();

}  // namespace passl
