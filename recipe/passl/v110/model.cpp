// Translates PASSL's section `model`, which names a backbone, a neck (our projector) and a head
// (our loss), into our sections `backbone` and `method`.

#include <algorithm>
#include <array>

#include "core/support/text.h"
#include "recipe/passl/run_settings.h"
#include "recipe/passl/v110/sections.h"

namespace passl::v110 {
namespace {

/// One of PASSL's necks, described by the settings of our projector or predictor.
struct Neck {
  int64_t hidden;
  int64_t dim;
  int64_t layers;
  bool has_norm;
  std::string bias;
  std::string init;
};

Neck read_neck(Options neck, const std::vector<std::string>& names, int64_t inputs,
               Translation& out) {
  const std::string name = neck.choice("name", names, {""});
  check_input(neck, "in_channels", inputs, out);
  neck.flag("with_avg_pool", {true});
  const bool is_linear = name == "LinearNeck";
  const bool is_plain = is_linear || name == "NonLinearNeckV1" || name == "DenseCLNeck";
  Neck result{.hidden = is_linear ? 0 : required_count(neck, "hid_channels"),
              .dim = required_count(neck, "out_channels"),
              .layers = 2,
              .has_norm = !is_plain,
              .bias = "all",
              .init = is_plain || name == "MLP2d" ? "he" : "xavier"};
  if (name == "NonLinearNeckV2" && !neck.flag("with_bias", {true})) result.bias = "last";
  if (name == "NonLinearNeckfc3") {
    result.layers = 3;
    result.init = "normal_0.01";
  }
  if (name == "SwAVNeck" && !neck.flag("with_l2norm", {true}))
    neck.refuse("with_l2norm", "SwAV's scores must be cosines. Use true");
  if (name == "DenseCLNeck" && neck.optional_integer("num_grid", kCount))
    neck.refuse("num_grid", "the grid is always the backbone's. Use None");
  if (result.has_norm)
    out.add_departure("batch-norm in a head is over the whole batch of one view");
  return result;
}

const std::vector<std::string>& plain_necks() {
  static const std::vector<std::string> names{"LinearNeck", "NonLinearNeckV1", "NonLinearNeckV2",
                                              "NonLinearNeckV3"};
  return names;
}

enum class SyncBatchNorm : uint8_t { off, on };

/// Translates the section `model`. Call read_backbone first, and then the function for its class.
class ModelTranslator {
 public:
  ModelTranslator(Options& model, Translation& out)
      : model_(model), head_(model.section("head")), out_(out) {}

  void read_backbone() {
    if (!model_.is_set("backbone")) model_.refuse("name", "it needs a ResNet as its `backbone`");
    Options backbone = model_.section("backbone");
    const std::string name =
        backbone.choice("name", {"ResNet", "ResNetswav", "ResNetsimclr", "ResNetCifar"}, {""});
    const std::string depth = backbone.choice("depth", {"18", "34", "50", "101", "152"}, {""});
    const bool pools = name == "ResNet" || name == "ResNetswav";
    features_ = std::stoi(depth) < 50 ? 512 : 2048;
    int64_t frozen = backbone.integer("frozen_stages", {-1, 4}, {-1});
    if (frozen == 4 && !out_.model.name.ends_with("Classification")) {
      out_.add_departure("the backbone is trained, although frozen_stages is 4");
      frozen = -1;
    }
    out_.model.is_frozen = frozen == 4;
    out_.set("backbone",
             "{{name: resnet{}, stem: {}, init: {}, zero_init_residual: {}, frozen_stages: {}}}",
             depth, pools ? "imagenet" : "unpooled",
             out_.model.name == "BYOL" ? "lecun" : (pools ? "he_fan_out" : "he_fan_in"),
             backbone.flag("zero_init_residual", {false}), frozen);
    if (!pools)
      out_.add_departure(
          "{} has no max-pool, which costs about four times as much. Evaluation keeps that stem; "
          "in a linear recipe, set backbone.stem to unpooled",
          name);
    if (const std::string path = backbone.text("pretrained"); !path.empty())
      out_.set_text("pretrained", path);
    backbone.flag("with_pool", {false});
    fc_outputs_ = backbone.integer("num_classes", {-1, 1e9}, {0});
    if (fc_outputs_ > 0 && out_.model.name != "SimSiam")
      out_.add_departure("the backbone has no fc layer, whatever its num_classes is");
  }

  void moco() {
    const bool is_dense = out_.model.name == "DenseCL";
    const Neck neck =
        read_projector(is_dense ? std::vector<std::string>{"DenseCLNeck"} : plain_necks());
    read_head("ContrastiveHead");
    check_input(model_, "dim", neck.dim, out_);
    model_.unused("T", "PASSL too takes the head's temperature");
    out_.set("method",
             "{{name: {}, key_norm: running, temperature: {}, momentum: {}, queue_size: {}}}",
             is_dense ? "densecl" : (neck.hidden == 0 ? "moco_v1" : "moco_v2"),
             head_.number("temperature", kPositive, {0.1}), model_.number("m", kFraction, {0.999}),
             model_.integer("K", kCount, {65536}));
    if (is_dense)
      out_.set("method.dense_weight", "{}", model_.number("loss_lambda", kFraction, {0.5}));
    if (out_.overridden("method.key_norm") == nullptr)
      out_.add_departure(
          "keys are not shuffled, since they use running statistics as in PASSL. The paper's way "
          "is method.key_norm: shuffled");
  }

  void simclr() {
    check_input(model_, "dim", read_projector({"NonLinearNeckfc3"}).dim, out_);
    read_head("SimCLRContrastiveHead");
    model_.unused("T", "PASSL too takes the head's temperature");
    head_.unused("multi_rank", "negatives always span the global batch");
    out_.set("method",
             "{{name: simclr, temperature: {}, contrast_weight: 2, consistency_weight: 3}}",
             head_.number("temperature", kPositive, {0.5}));
    out_.add_departure(
        "negatives come from the global batch, not from one rank's, and batch-norm sees one view "
        "at a time");
    if (out_.overridden("method.consistency_weight") == nullptr)
      out_.add_departure(
          "the loss keeps PASSL's KL term, which the paper lacks. method.consistency_weight: 0 "
          "drops it");
  }

  void byol() {
    read_predictor(read_projector(plain_necks()).dim, plain_necks());
    read_head("L2Head");
    read_momentum();
    read_synchronisation(SyncBatchNorm::off);
    check_input(model_, "embedding_dim", features_, out_);
    model_.unused("dim", "the neck decides that");
    out_.set("method", "{{name: byol, online_probe: auto, classes: {}, teacher_start: {}}}",
             model_.integer("num_classes", {2, 1e6}, {1000}),
             model_.flag("align_init_network", {true}) ? "copy" : "random");
    out_.add_departure(
        "the target network follows the online one, as in the paper. PASSL never updates it");
  }

  void moco_byol() {
    const Neck neck = read_projector(plain_necks());
    read_predictor(neck.dim, plain_necks());
    read_head("MBHead");
    read_momentum();
    read_synchronisation(SyncBatchNorm::on);
    check_input(model_, "dim", neck.dim, out_);
    ignore_keys(model_, {"T", "align_init_network"},
                "as in PASSL, the temperature is 0.2 and the target starts as a copy");
    out_.set("method", "{{name: moco_byol, temperature: 0.2, queue_size: {}}}",
             model_.integer("queue_dim", kCount, {65536}));
    out_.add_departure("batch-norm sees one view at a time");
  }

  void simsiam() {
    const int64_t dim = model_.integer("dim", kCount, {2048});
    if (fc_outputs_ != dim)
      model_.refuse("dim",
                    "it must be the backbone's num_classes, which is the projector's last layer");
    out_.set("method", "{{name: simsiam, hidden_dim: {}, dim: {}, head_init: xavier}}", features_,
             dim);
    read_predictor(dim, plain_necks());
    read_head("SimSiamContrastiveHead");
    read_synchronisation(SyncBatchNorm::on);
  }

  void swav() {
    const Neck neck = read_projector({"SwAVNeck"});
    read_head("SwAVHead");
    read_synchronisation(SyncBatchNorm::on);
    check_input(head_, "feat_dim", neck.dim, out_);
    if (head_.numbers("crops_for_assign", 0, {}, {{0, 1}}) != std::vector<double>{0, 1}) {
      head_.refuse("crops_for_assign", "the two full views make the codes. Use [0, 1]");
    }
    const std::vector<double> crops = head_.numbers("num_crops", 0, {0, 64}, {{2, 6}});
    out_.model.local_views = crops.size() > 1 ? static_cast<int64_t>(crops[1]) : 0;
    out_.set("method",
             "{{name: swav, temperature: {}, epsilon: {}, sinkhorn_iterations: {}, prototypes: {}, "
             "freeze_epochs: 0}}",
             head_.number("temperature", kPositive, {0.1}),
             head_.number("epsilon", kPositive, {0.05}),
             head_.integer("sinkhorn_iterations", kCount, {3}),
             head_.integer("num_prototypes", kCount, {3000}));
  }

  void pixpro() {
    const Neck neck = read_projector({"MLP2d"});
    read_head("PixProHead");
    read_synchronisation(SyncBatchNorm::on);
    model_.number("pixpro_clamp_value", {0, 0}, {0});
    model_.integer("pixpro_transform_layer", {1, 1}, {1});
    const double weight = model_.number("pixpro_ins_loss_weight", kNonNegative, {1});
    weight > 0 ? read_predictor(neck.dim, {"MLP2d"})
               : model_.unused("predictor", "there is no instance loss");
    out_.set("method",
             "{{name: pixpro, pos_ratio: {}, sharpness: {}, momentum: {}, instance_weight: {}}}",
             head_.number("pos_ratio", kPositive, {0.5}), model_.number("pixpro_p", kPositive, {2}),
             model_.number("pixpro_momentum", kFraction, {0.99}), weight);
    out_.add_departure(
        "the propagation layer starts from normal draws with He's variance, not uniform ones");
  }

  void classification() {
    if (model_.flag("with_sobel", {false}))
      model_.refuse("with_sobel", "there is no Sobel layer. Use false");
    read_head("ClasHead");
    head_.flag("with_avg_pool", {false});
    check_input(head_, "in_channels", features_, out_);
    out_.set("data.holdout", "0");
    out_.set("method", "{{name: supervised, classes: {}}}",
             head_.integer("num_classes", {2, 1e6}, {1000}));
  }

 private:
  /// Translates `neck`, which must be of one of these classes, into the method's projector.
  Neck read_projector(const std::vector<std::string>& names) {
    Neck neck = read_neck(model_.section("neck"), names, features_, out_);
    out_.set(
        "method",
        "{{hidden_dim: {}, dim: {}, head_layers: {}, head_norm: {}, head_bias: {}, head_init: {}}}",
        neck.hidden, neck.dim, neck.layers, neck.has_norm, neck.bias, neck.init);
    return neck;
  }

  /// Translates `predictor`, which takes and gives the projector's `dim` features.
  void read_predictor(int64_t dim, std::vector<std::string> names) {
    std::erase(names, "NonLinearNeckV1");  // our predictors have batch-norm
    Options section = model_.section("predictor");
    const Neck neck = read_neck(section, names, dim, out_);
    if (neck.dim != dim)
      section.refuse("out_channels", fmt::format("it must be the projector's, {}", dim));
    out_.set("method", "{{predictor_dim: {}, predictor_bias: {}}}", neck.hidden, neck.bias);
  }

  void read_head(const std::string& name) {
    head_.choice("name", {name}, {""});
    head_.unused("return_accuracy", "the metrics show the features' health instead");
  }

  void read_momentum() {
    out_.set("method", "{{momentum: {}, momentum_rises: {}}}",
             model_.number("target_decay_rate", kFraction, {0.996}),
             model_.choice("target_decay_method", {"fixed", "cosine"}, {"fixed"}) == "cosine");
  }

  /// `usual` is the default of this model's class in PASSL.
  void read_synchronisation(SyncBatchNorm usual) {
    if (model_.flag("use_synch_bn", {usual == SyncBatchNorm::on})) report_synchronised_norm(out_);
  }

  Options& model_;
  Options head_;
  Translation& out_;
  int64_t features_ = 0;    // that the backbone gives
  int64_t fc_outputs_ = 0;  // the backbone's `num_classes`, which only SimSiam uses
};

struct ModelClass {
  std::string_view name;
  void (ModelTranslator::*read)();
};

constexpr auto kModels = std::to_array<ModelClass>({
    {"MoCo", &ModelTranslator::moco},
    {"DenseCL", &ModelTranslator::moco},
    {"SimCLR", &ModelTranslator::simclr},
    {"BYOL", &ModelTranslator::byol},
    {"MoCoBYOL", &ModelTranslator::moco_byol},
    {"SimSiam", &ModelTranslator::simsiam},
    {"SwAV", &ModelTranslator::swav},
    {"PixPro", &ModelTranslator::pixpro},
    {"Classification", &ModelTranslator::classification},
    {"ByolClassification", &ModelTranslator::classification},
});

}  // namespace

void translate_model(Options model, Translation& out) {
  std::vector<std::string> names = names_in(kModels);
  names.insert(names.end(), {"MAE_PRETRAIN", "MAE_FINETUNE"});
  out.model.name = model.choice("name", names, {""});
  if (out.model.name == "MAE_PRETRAIN") return translate_mae(model, out);
  if (out.model.name == "MAE_FINETUNE") return translate_mae_classifier(model, out);
  ModelTranslator reader(model, out);
  reader.read_backbone();
  (reader.*std::ranges::find(kModels, out.model.name, &ModelClass::name)->read)();
}

}  // namespace passl::v110
