#include "recipe/passl/chain.h"

#include <algorithm>
#include <cmath>

namespace passl {
namespace {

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

Chain Chain::for_validation(Translation& out) {
  const double written = std::strtod(out.ours().find("data.image_size")->value.c_str(), nullptr);
  return Chain(out, written > 0 ? out.overridden_or("data.image_size", written) / written : 1);
}

void Chain::read_size(Options& item) {
  if (!item.is_set("size")) item.refuse("size", "PASSL needs it. Give it a number");
  const std::vector<double> sides = item.numbers("size", 2, {1, 16384}, {});
  side = sides[0];
  size = sides[0] == sides[1] ? fmt::format("{}", side) : list_of(sides);
}

void Chain::random_crop(Options& item) {
  read_size(item);
  items.push_back(fmt::format("name: random_resized_crop, scale: {}, ratio: {}, interpolation: {}",
                              list_of(item.numbers("scale", 2, kFraction, {{0.08, 1}})),
                              list_of(item.numbers("ratio", 2, kPositive, {{0.75, 4.0 / 3}})),
                              interpolation(item)));
}

void Chain::center_crop(Options& item) {
  read_size(item);
  items.emplace_back("name: center_crop");
}

void Chain::resize(Options& item) {
  read_size(item);
  if (item.is_list("size"))
    out_->add_departure("Resize keeps an image's shape, and covers the size given");
  items.push_back(fmt::format("name: resize, size: {}, interpolation: {}",
                              zoom_ == 1 ? size : fmt::format("{}", std::ceil(side * zoom_)),
                              interpolation(item)));
}

void Chain::add(const std::string& transform, double probability) {
  if (probability > 0) items.push_back(fmt::format("name: {}, p: {}", transform, probability));
}

void Chain::normalize(const std::vector<double>& means, const std::vector<double>& deviations,
                      double white) {
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    mean[channel] = means.at(channel) / white;
    deviation[channel] = deviations.at(channel) / white;
  }
}

void Chain::normalize_as_imagenet() { normalize({0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}, 1); }

std::string Chain::jitter(Options& item, const std::string& transform) {
  std::string text = transform;
  for (const char* key : {"brightness", "contrast", "saturation", "hue"})
    text += fmt::format(", {}: {}", key, item.number(key, kNonNegative, {0}));
  return text;
}

std::string Chain::blur(Options& item) {
  return "gaussian_blur, sigma: " + list_of(item.numbers("sigma", 2, kPositive, {{0.1, 2}}));
}

std::string Chain::interpolation(Options& item) {
  return item.choice("interpolation", {"bilinear", "bicubic"}, {"bilinear"});
}

void Chain::write_for_validation() {
  if (items.empty()) return;
  if (items.back().starts_with("name: resize")) items.emplace_back("name: center_crop");
  out_->set("data.preprocess", "{}", list_of_maps(items));
  const auto trained = [&](const char* key) { return to_string(*out_->ours().find(key)); };
  if (size != trained("data.image_size") || list_of(mean) != trained("data.mean") ||
      list_of(deviation) != trained("data.std")) {
    out_->add_departure("validation images get the size and normalisation of the training ones");
  }
}

void write_views(const Chain& first, const Chain& second, Options& owner, const char* list,
                 const char* second_list, Translation& out) {
  if (first.size.empty())
    owner.refuse(list, "the views need a size. Begin with a RandomResizedCrop");
  if (first.size != second.size || list_of(first.mean) != list_of(second.mean) ||
      list_of(first.deviation) != list_of(second.deviation) || first.items[0] != second.items[0]) {
    owner.refuse(
        second_list,
        "both views must be cropped and normalised alike. Make it match the first view in those");
  }
  out.set(
      "data",
      "{{image_size: {}, channels: 3, mean: {}, std: {}, local_crops: {{count: 0}}, augment: {}}}",
      first.size, list_of(first.mean), list_of(first.deviation),
      list_of_maps(merged(first.items, second.items)));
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
  Chain full(out);
  full.normalize_as_imagenet();
  out.set("data", "{{image_size: {}, mean: {}, std: {}, local_crops: {{count: {}}}}}", sizes[0],
          list_of(full.mean), list_of(full.deviation), local);
  if (local > 0)
    out.set("data.local_crops", "{{size: {}, scale: [{}, {}]}}",
            std::ceil(sizes[1] * out.overridden_or("data.image_size", sizes[0]) / sizes[0]),
            least[1], most[1]);
  out.set(
      "data.augment", "{}",
      list_of_maps(
          {fmt::format("name: random_resized_crop, scale: [{}, {}]", least[0], most[0]),
           "name: horizontal_flip",
           "name: color_jitter, p: 0.8, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2",
           "name: grayscale, p: 0.2", "name: gaussian_blur, p: 0.5"}));
}

}  // namespace passl
