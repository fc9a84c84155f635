// Translates PASSL's lists of transforms into our `data.augment` and `data.preprocess`, and into
// the image size and normalisation that they imply.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/support/text.h"
#include "recipe/passl/translation.h"

namespace passl {
namespace {

constexpr const char* kImageNetMean = "[0.485, 0.456, 0.406]";
constexpr const char* kImageNetDeviation = "[0.229, 0.224, 0.225]";

std::string list_of(const std::vector<double>& numbers, double divisor = 1) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const double number : numbers) texts.push_back(fmt::format("{:.12g}", number / divisor));
  return fmt::format("[{}]", join(texts));
}

/// The transforms that make one view, collected from one or more of PASSL's lists.
class Chain {
 public:
  /// Each Resize is scaled by `zoom`, so that it follows an override of `data.image_size`.
  explicit Chain(Translation& out, double zoom = 1) : out_(&out), zoom_(zoom) {}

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
      } else if (name != "Transpose" && name != "Clip") {
        read_effect(item, name, probability);
      }
    }
  }

  /// Appends the blur and solarisation that PASSL's BYOL model applies itself, after the loader.
  void blur_as_byol(int view) {
    items.push_back(fmt::format("name: gaussian_blur, p: {}, kernel_size: {}", view == 0 ? 1 : 0.1,
                                static_cast<int>(side) / 20 * 2 + 1));
    if (view == 1) items.emplace_back("name: solarize, p: 0.2");
    out_->add_departure("a blur has one sigma, as in the paper, and mirrors the image's edges");
  }

  /// PASSL's BYOL models also normalise their input themselves, with ImageNet's statistics.
  void normalize_as_byol() {
    mean = kImageNetMean;
    deviation = kImageNetDeviation;
  }

  std::vector<std::string> items;  // our transforms, each a YAML map without its braces
  std::string size;                // of the view, as YAML
  double side = 0;                 // the view's height
  // Without a Normalize, PASSL's network sees values from 0 to 255.
  std::string mean = "0";
  std::string deviation = fmt::format("{}", 1.0 / 255);

 private:
  void read_geometry(Options& item, const std::string& name) {
    const auto interpolation = [&] {
      return item.choice("interpolation", {"bilinear", "bicubic"}, {"bilinear"});
    };
    if (name == "ByolRandomCrop") {
      awaits_size_ = true;
      return out_->add_departure("ByolRandomCrop makes up to ten draws to fit its crop, not one");
    }
    required_size(item);
    if (name == "RandomResizedCropCoord")
      out_->add_departure(
          "the two crops are random, as in the paper. PASSL gives both views the central one");
    if (name.starts_with("Random")) {
      items.push_back(fmt::format(
          "name: random_resized_crop, scale: {}, ratio: {}, interpolation: {}",
          list_of(item.numbers("scale", 2, kFraction, {{0.08, 1}})),
          list_of(item.numbers("ratio", 2, kPositive, {{0.75, 4.0 / 3}})), interpolation()));
    } else if (name == "CenterCrop") {
      items.emplace_back("name: center_crop");
    } else if (std::exchange(awaits_size_, false)) {
      items.insert(items.begin(), "name: random_resized_crop, interpolation: " + interpolation());
    } else {
      if (item.is_list("size"))
        out_->add_departure("Resize keeps an image's shape, and covers the size given");
      items.push_back(fmt::format("name: resize, size: {}, interpolation: {}",
                                  zoom_ == 1 ? size : fmt::format("{}", std::ceil(side * zoom_)),
                                  interpolation()));
    }
  }

  void required_size(Options& item) {
    if (!item.is_set("size")) item.refuse("size", "PASSL needs it. Give it a number");
    const std::vector<double> sides = item.numbers("size", 2, {1, 16384}, {});
    side = sides[0];
    size = sides[0] == sides[1] ? fmt::format("{}", side) : list_of(sides);
  }

  void read_normalization(Options& item, const std::string& name) {
    if (name == "ByolNormalize") {
      deviation = list_of({1, 1, 1});
      return;
    }
    const double white =
        255 * (name == "Normalize" ? 1 : item.number("scale", kPositive, {1.0 / 255}));
    mean = list_of(item.numbers("mean", 3, kNonNegative, {{0, 0, 0}}), white);
    deviation = list_of(item.numbers("std", 3, kPositive, {{1, 1, 1}}), white);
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
      text = name == "ColorJitter" ? "color_jitter" : "color_jitter, style: byol";
      for (const char* key : {"brightness", "contrast", "saturation", "hue"})
        text += fmt::format(", {}: {}", key, item.number(key, kNonNegative, {0}));
      if (name != "ColorJitter")
        out_->add_departure(
            "contrast pivots on each channel's mean, as in the paper, not on each row's");
    } else if (name == "GaussianBlur") {
      text = "gaussian_blur, sigma: " + list_of(item.numbers("sigma", 2, kPositive, {{0.1, 2}}));
      if (!item.flag("_PIL", {false})) text += ", kernel_size: 23";
    } else {
      text = fmt::format("solarize, threshold: {}", item.integer("threshold", {0, 255}, {128}));
    }
    if (probability > 0) items.push_back(fmt::format("name: {}, p: {}", text, probability));
  }

  Translation* out_;
  double zoom_;
  bool awaits_size_ = false;  // after ByolRandomCrop, whose size comes from the next Resize
};

std::string yaml_of(const std::vector<std::string>& items) {
  return fmt::format("[{{{}}}]", join(items, "}, {"));
}

void translate_multi_crop(Options& dataset, Translation& out) {
  const std::vector<double> counts = dataset.numbers("num_crops", 0, {0, 64}, {{2, 6}});
  if (counts.empty() || counts.size() > 2 || counts[0] != 2)
    dataset.refuse("num_crops",
                   "there are two full views, and any number of one smaller size. Use [2, N]");
  const auto each = [&](const char* key, Range range) {
    if (!dataset.is_set(key))
      dataset.refuse(key, "PASSL needs it. Give a number for each of num_crops");
    return dataset.numbers(key, counts.size(), range, {});
  };
  const std::vector<double> sizes = each("size_crops", kPositive);
  const std::vector<double> least = each("min_scale_crops", kFraction);
  const std::vector<double> most = each("max_scale_crops", kFraction);
  const double local = counts.size() > 1 ? counts[1] : 0;
  if (local != static_cast<double>(out.model.local_views))
    out.add_departure("the dataset's num_crops counts, not the head's");
  out.set("data", "{{image_size: {}, mean: {}, std: {}, local_crops: {{count: {}}}}}", sizes[0],
          kImageNetMean, kImageNetDeviation, local);
  if (local > 0)
    out.set("data.local_crops", "{{size: {}, scale: [{}, {}]}}",
            std::ceil(sizes[1] * out.overridden_or("data.image_size", sizes[0]) / sizes[0]),
            least[1], most[1]);
  out.set(
      "data.augment", "{}",
      yaml_of(
          {fmt::format("name: random_resized_crop, scale: [{}, {}]", least[0], most[0]),
           "name: horizontal_flip",
           "name: color_jitter, p: 0.8, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2",
           "name: grayscale, p: 0.2", "name: gaussian_blur, p: 0.5"}));
}

/// Merges the two views' transforms into one list. Those that both share at the start and at the
/// end are listed once, and each of the others is restricted to its own view.
std::vector<std::string> merged(const std::vector<std::string>& first,
                                const std::vector<std::string>& second) {
  const auto [a, b] = std::ranges::mismatch(first, second);
  const auto [a_end, b_end] = std::mismatch(first.rbegin(), std::make_reverse_iterator(a),
                                            second.rbegin(), std::make_reverse_iterator(b));
  std::vector<std::string> items(first.begin(), a);
  for (auto item = a; item != a_end.base(); ++item) items.push_back(*item + ", view: 0");
  for (auto item = b; item != b_end.base(); ++item) items.push_back(*item + ", view: 1");
  items.insert(items.end(), a_end.base(), first.end());
  return items;
}

}  // namespace

void translate_views(Options& dataset, const std::string& kind, Translation& out) {
  if (kind == "MultiCropDataset") return translate_multi_crop(dataset, out);
  Chain first(out);
  first.read(dataset, "transforms");
  Chain second = first;
  first.read(dataset, "view_trans1");
  second.read(dataset, "view_trans2");
  if (out.model.name == "BYOL") {
    first.blur_as_byol(0);
    second.blur_as_byol(1);
  }
  if (out.model.name == "BYOL" || out.model.name == "ByolClassification") {
    first.normalize_as_byol();
    second.normalize_as_byol();
  }
  if (first.size.empty())
    dataset.refuse("transforms", "the views need a size. Begin with a RandomResizedCrop");
  if (first.size != second.size || first.mean != second.mean ||
      first.deviation != second.deviation || first.items[0] != second.items[0]) {
    dataset.refuse(
        "view_trans2",
        "both views must be cropped and normalised alike. Make it match view_trans1 in those");
  }
  out.set(
      "data",
      "{{image_size: {}, channels: 3, mean: {}, std: {}, local_crops: {{count: 0}}, augment: {}}}",
      first.size, first.mean, first.deviation, yaml_of(merged(first.items, second.items)));
}

void translate_validation_views(Options& dataset, Translation& out) {
  const double written = std::strtod(out.ours().find("data.image_size")->value.c_str(), nullptr);
  Chain chain(out, written > 0 ? out.overridden_or("data.image_size", written) / written : 1);
  chain.read(dataset, "transforms");
  if (out.model.name == "ByolClassification") chain.normalize_as_byol();
  if (chain.items.empty()) return;
  if (chain.items.back().starts_with("name: resize")) chain.items.emplace_back("name: center_crop");
  out.set("data.preprocess", "{}", yaml_of(chain.items));
  const auto trained = [&](const char* key) { return to_string(*out.ours().find(key)); };
  if (chain.size != trained("data.image_size") || chain.mean != trained("data.mean") ||
      chain.deviation != trained("data.std")) {
    out.add_departure("validation images get the size and normalisation of the training ones");
  }
}

}  // namespace passl
