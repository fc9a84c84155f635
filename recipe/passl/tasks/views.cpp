// Reads the lists of transforms of `DataLoader`.

#include <regex>

#include "recipe/passl/chain.h"
#include "recipe/passl/tasks/sections.h"

namespace passl::tasks {
namespace {

/// Reads a setting of timm's, such as rand-m9-mstd0.5-inc1, as the keys of our `rand_augment`.
std::string read_policy(Options& item) {
  const std::string policy = item.text("config_str", [](const std::string& given) {
    return given.empty() ? "rand-m9-mstd0.5-inc1" : given;
  });
  const std::regex form(R"(rand(-(m\d\d?|n\d\d?|mstd\d\d?(\.\d{1,9})?|inc1)){1,4})");
  if (!std::regex_match(policy, form) || policy.find("-inc1") == std::string::npos) {
    item.refuse("config_str",
                "only RandAugment with inc1 and any of m, n and mstd can be run, as in "
                "rand-m9-mstd0.5-inc1");
  }
  const auto part = [&](const std::string& key, const char* usual) {
    std::smatch found;
    return std::regex_search(policy, found, std::regex("-" + key + "([0-9.]+)")) ? found.str(1)
                                                                                 : usual;
  };
  return fmt::format("count: {}, magnitude: {}, magnitude_std: {}", part("n", "2"), part("m", "10"),
                     part("mstd", "0"));
}

/// Reads one or more of PASSL's lists into a chain.
class TransformReader {
 public:
  TransformReader(Chain start, Translation& out) : chain(std::move(start)), out_(&out) {}

  void read(std::vector<Options> list) {
    for (Options& entry : list) {
      const std::string name = entry.choice(
          "name",
          {"RandomResizedCrop", "Resize", "CenterCrop", "RandomHorizontalFlip", "ColorJitter",
           "RandomGrayscale", "SimCLRGaussianBlur", "BYOLSolarize", "TimmAutoAugment",
           "RandomErasing", "ToTensor", "ToCHWImage", "Normalize", "NormalizeImage"},
          {""});
      Options item = entry.section(name);
      read_geometry(item, name);
      read_effect(item, name);
      read_normalization(item, name);
    }
  }

  Chain chain;

 private:
  void read_geometry(Options& item, const std::string& name) {
    if (name == "CenterCrop") chain.center_crop(item);
    if (name == "RandomResizedCrop") {
      chain.random_crop(item);
      out_->add_departure("a crop lies within its image. PASSL's may reach one pixel beyond it");
    }
    if (name == "Resize") {
      chain.resize(item);
      item.choice("backend", {"pil"}, {"pil"});
    }
  }

  void read_effect(Options& item, const std::string& name) {
    const auto add = [&](const std::string& transform, double usual) {
      chain.add(transform, item.number("p", kFraction, {usual}));
    };
    if (name == "RandomHorizontalFlip") add("horizontal_flip", 0.5);
    if (name == "ColorJitter") add(Chain::jitter(item), 1);
    if (name == "RandomGrayscale") add("grayscale", 0.1);
    if (name == "SimCLRGaussianBlur") add(Chain::blur(item), 1);
    if (name == "BYOLSolarize") add("solarize, threshold: 128", 1);
    if (name == "TimmAutoAugment") read_rand_augment(item);
    if (name == "RandomErasing") read_erasing(item);
  }

  void read_normalization(Options& item, const std::string& name) {
    if (name == "ToTensor") {
      white_ = 1;
      chain.normalize({0, 0, 0}, {1, 1, 1}, white_);
    } else if (name == "Normalize") {
      chain.normalize(item.numbers("mean", 3, kNonNegative, {{0, 0, 0}}),
                      item.numbers("std", 3, kPositive, {{1, 1, 1}}), white_);
    } else if (name == "NormalizeImage") {
      item.text("order");  // of the array's axes
      const double scale = item.number("scale", kPositive, {1.0 / 255});
      chain.normalize(item.numbers("mean", 3, kNonNegative, {{0.485, 0.456, 0.406}}),
                      item.numbers("std", 3, kPositive, {{0.229, 0.224, 0.225}}), white_ * scale);
    }
  }

  void read_rand_augment(Options& item) {
    item.numbers("img_size", 0, kPositive, {});  // RandAugment's shifts are shares of the real size
    chain.add(fmt::format("rand_augment, {}, interpolation: {}, fill: {}", read_policy(item),
                          item.choice("interpolation", {"bilinear", "bicubic"}, {"bicubic"}),
                          list_of(item.numbers("mean", 3, kFraction, {{0.485, 0.456, 0.406}}))),
              1);
  }

  /// PASSL fills the box with values on the scale that the image has at this point of the list.
  void read_erasing(Options& item) {
    const bool is_noise = item.choice("mode", {"const", "pixel"}, {"const"}) == "pixel";
    std::vector<double> levels = item.numbers("mean", 3, {}, {{0, 0, 0}});
    for (size_t c = 0; c < levels.size(); ++c)
      levels[c] = chain.mean[c] + (is_noise ? 0 : levels[c] * chain.deviation[c]);
    const double ratio = item.number("r1", {0, 1, true}, {0.3});
    chain.add(fmt::format("erasing, scale: {}, ratio: {}, value: {}{}",
                          list_of({item.number("sl", kFraction, {0.02}),
                                   item.number("sh", kFraction, {0.4})}),
                          list_of({ratio, 1 / ratio}), list_of(levels),
                          is_noise ? ", noise: " + list_of(chain.deviation) : ""),
              item.number("EPSILON", kFraction, {0.5}));
    if (is_noise) out_->add_departure("RandomErasing's noise is clipped at black and at white");
    const bool is_logarithmic = item.flag("use_log_aspect", {false});
    if (item.integer("attempt", kCount, {100}) != 10 || !is_logarithmic)
      out_->add_departure("RandomErasing draws up to ten boxes, with log-uniform ratios");
  }

  Translation* out_;
  double white_ = 255;  // the value of a full channel, before any Normalize
};

std::vector<Options> list_in(Options& owner, const char* key) {
  return owner.sections(key, {Setting{Setting::list}});
}

}  // namespace

void translate_views(Options& dataset, Translation& out) {
  std::vector<Options> list = list_in(dataset, "transform");
  TransformReader first(Chain(out), out);
  if (is_classifier(out)) {
    first.read(list);
    return write_views(first.chain, first.chain, dataset, "transform", "transform", out);
  }
  if (list.empty() || list.back().text("name") != "TwoViewsTransform")
    dataset.refuse("transform", "this model needs two views. End it with a TwoViewsTransform");
  Options views = list.back().section("TwoViewsTransform");
  list.pop_back();
  if (!list.empty())
    out.add_departure("each view draws on its own for the transforms before TwoViewsTransform");
  first.read(list);
  TransformReader second = first;
  first.read(list_in(views, "base_transform1"));
  second.read(list_in(views, "base_transform2"));
  write_views(first.chain, second.chain, views, "base_transform1", "base_transform2", out);
}

void translate_validation_views(Options& dataset, Translation& out) {
  TransformReader reader(Chain::for_validation(out), out);
  reader.read(list_in(dataset, "transform"));
  reader.chain.write_for_validation();
}

}  // namespace passl::tasks
