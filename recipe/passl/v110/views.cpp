// Reads the lists of transforms of `dataloader`, whose items give their class as `name`.

#include <utility>

#include "recipe/passl/chain.h"
#include "recipe/passl/v110/sections.h"

namespace passl::v110 {
namespace {

/// Reads one or more of PASSL's lists into a chain.
class ListReader {
 public:
  ListReader(Chain start, Translation& out) : chain(std::move(start)), out_(&out) {}

  /// Appends the list `key` of `owner`. `probability` is that of the RandomApply around it, if any.
  void read(Options& owner, const char* key, double probability = 1) {
    for (Options& item : owner.sections(key, {Setting{Setting::list}})) {
      const std::string name = item.choice("name",
                                           {"RandomResizedCrop",
                                            "RandomResizedCropCoord",
                                            "ByolRandomCrop",
                                            "Resize",
                                            "CenterCrop",
                                            "RandomHorizontalFlip",
                                            "ByolRandomHorizontalFlip",
                                            "RandomHorizontalFlipCoord",
                                            "RandomApply",
                                            "ColorJitter",
                                            "ByolColorJitter",
                                            "RandomGrayscale",
                                            "ByolRandomGrayscale",
                                            "GaussianBlur",
                                            "Solarization",
                                            "ToRGB",
                                            "Transpose",
                                            "Normalize",
                                            "NormalizeImage",
                                            "ByolNormalize",
                                            "Clip"},
                                           {""});
      if (name.find("Crop") != std::string::npos || name == "Resize") {
        if (probability < 1)
          item.refuse("name", "every view needs its size. Take it out of RandomApply");
        read_geometry(item, name);
      } else if (name.find("Normalize") != std::string::npos) {
        read_normalization(item, name);
      } else if (name == "RandomApply") {
        if (item.is_list("transforms") && item.length("transforms") > 1)
          out_->add_departure("each transform in a RandomApply draws on its own");
        read(item, "transforms", probability * item.number("p", kFraction, {0.5}));
      } else if (name != "ToRGB" && name != "Transpose" && name != "Clip") {
        read_effect(item, name, probability);
      }
    }
  }

  /// Appends the blur and solarisation that PASSL's BYOL model applies itself, after the loader.
  void blur_as_byol(int view) {
    chain.items.push_back(fmt::format("name: gaussian_blur, p: {}, kernel_size: {}",
                                      view == 0 ? 1 : 0.1,
                                      static_cast<int>(chain.side) / 20 * 2 + 1));
    if (view == 1) chain.items.emplace_back("name: solarize, p: 0.2");
    out_->add_departure("a blur has one sigma, as in the paper, and mirrors the image's edges");
  }

  Chain chain;

 private:
  void read_geometry(Options& item, const std::string& name) {
    if (name == "ByolRandomCrop") {
      awaits_size_ = true;
      return out_->add_departure("ByolRandomCrop makes up to ten draws to fit its crop, not one");
    }
    if (name == "RandomResizedCropCoord")
      out_->add_departure(
          "the two crops are random, as in the paper. PASSL gives both views the central one");
    if (name.starts_with("Random")) return chain.random_crop(item);
    if (name == "CenterCrop") return chain.center_crop(item);
    if (!std::exchange(awaits_size_, false)) return chain.resize(item);
    chain.read_size(item);
    chain.items.insert(chain.items.begin(),
                       "name: random_resized_crop, interpolation: " + Chain::interpolation(item));
  }

  void read_normalization(Options& item, const std::string& name) {
    if (name == "ByolNormalize") {
      chain.deviation = {1, 1, 1};
      return;
    }
    const double scale = name == "Normalize" ? 1 : item.number("scale", kPositive, {1.0 / 255});
    chain.normalize(item.numbers("mean", 3, kNonNegative, {{0, 0, 0}}),
                    item.numbers("std", 3, kPositive, {{1, 1, 1}}), 255 * scale);
  }

  void read_effect(Options& item, const std::string& name, double probability) {
    std::string text;
    if (name.find("Flip") != std::string::npos) {
      text = "horizontal_flip";
      probability *= item.number(name == "RandomHorizontalFlip" ? "prob" : "p", kFraction, {0.5});
    } else if (name.ends_with("Grayscale")) {
      text = "grayscale";
      probability *= item.number("p", kFraction, {0.1});
    } else if (name.ends_with("ColorJitter")) {
      text =
          Chain::jitter(item, name == "ColorJitter" ? "color_jitter" : "color_jitter, style: byol");
      if (name != "ColorJitter")
        out_->add_departure(
            "contrast pivots on each channel's mean, as in the paper, not on each row's");
    } else if (name == "GaussianBlur") {
      text = Chain::blur(item);
      if (!item.flag("_PIL", {false})) text += ", kernel_size: 23";
    } else {
      text = fmt::format("solarize, threshold: {}", item.integer("threshold", {0, 255}, {128}));
    }
    chain.add(text, probability);
  }

  Translation* out_;
  bool awaits_size_ = false;  // after ByolRandomCrop, whose size comes from the next Resize
};

}  // namespace

void translate_views(Options& dataset, const std::string& kind, Translation& out) {
  if (kind == "MultiCropDataset") return translate_multi_crop(dataset, out);
  ListReader first(Chain(out), out);
  first.read(dataset, "transforms");
  ListReader second = first;
  first.read(dataset, "view_trans1");
  second.read(dataset, "view_trans2");
  if (out.model.name == "BYOL") {
    first.blur_as_byol(0);
    second.blur_as_byol(1);
  }
  // PASSL's BYOL models also normalise their input themselves.
  if (out.model.name == "BYOL" || out.model.name == "ByolClassification") {
    first.chain.normalize_as_imagenet();
    second.chain.normalize_as_imagenet();
  }
  write_views(first.chain, second.chain, dataset, "transforms", "view_trans2", out);
}

void translate_validation_views(Options& dataset, Translation& out) {
  ListReader reader(Chain::for_validation(out), out);
  reader.read(dataset, "transforms");
  if (out.model.name == "ByolClassification") reader.chain.normalize_as_imagenet();
  reader.chain.write_for_validation();
}

}  // namespace passl::v110
