// Binds the encoder behind `passl.Encoder`, which embeds files, arrays or whole datasets.

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/loading/batches.h"
#include "data/sources/sources.h"
#include "jobs/inference/classifier.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/output/console.h"
#include "python/bindings.h"

namespace passl::python {
namespace {

using Pixels = nb::ndarray<nb::ro, nb::ndim<3>, nb::c_contig, nb::device::cpu>;
using FeatureArray = nb::ndarray<nb::numpy, float, nb::ndim<2>>;

/// A dataset over a Python list. Each item is a path as bytes, or an array [height, width,
/// channels], which is read in place.
class ListedImages final : public Dataset {
 public:
  ListedImages(const std::vector<nb::object>& items, Decoding decoding, int channels)
      : decoding_(std::move(decoding)) {
    for (const nb::object& item : items) {
      if (nb::isinstance<nb::bytes>(item)) {
        items_.push_back({expand_home(text_of(nb::borrow<nb::bytes>(item))), {}});
        continue;
      }
      const Pixels& array = arrays_.emplace_back(nb::cast<Pixels>(item));
      const std::string name = fmt::format("image {}", items_.size());
      if (array.shape(0) * array.shape(1) > kMostPixels || array.shape(2) > kMostChannels)
        reject("{} is too large. Give it as [height, width, channels].", name);
      const auto side = [&](size_t axis) { return static_cast<int>(array.shape(axis)); };
      const bool has_alpha = (side(2) == 2 || side(2) == 4) && (channels == 1 || channels == 3);
      const PixelType type{side(2), static_cast<Depth>(array.itemsize()), has_alpha};
      items_.push_back({name,
                        {static_cast<const uint8_t*>(array.data()),
                         {side(0), side(1)},
                         side(1) * type.bytes(),
                         type}});
    }
  }

  int64_t size() const override { return std::ssize(items_); }
  std::string name(int64_t index) const override { return items_[index].name; }
  Labels labels() const override { return {}; }
  uint64_t fingerprint() const override { return 0; }

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override {
    const auto& [name, pixels] = items_[index];
    if (pixels.pixels != nullptr) return Picture(pixels);
    return decode_picture(read_encoded(name), decoding_, demand, buffer);
  }

 private:
  struct Item {
    std::string name;
    ImageView pixels;
  };

  Decoding decoding_;
  std::vector<Item> items_;
  std::vector<Pixels> arrays_;  // keeps the items' pixels alive
};

/// Python threads may share one object. Its calls release the GIL, and take turns on a mutex.
class Embedder {
 public:
  Embedder(const nb::bytes& checkpoint, const std::string& device, const std::string& precision,
           const std::string& range, std::optional<double> unreadable_share, bool takes_masks,
           int64_t image_size, int64_t channels) {
    const std::optional<Precision> known = precision_named(precision);
    if (!known) reject("precision is '{}', but it must be fp32, bf16, fp16 or fp64.", precision);
    const BackboneRequest request{.checkpoint = text_of(checkpoint),
                                  .precision = *known,
                                  .device = device,
                                  .range = range,
                                  .unreadable_share = unreadable_share,
                                  .takes_masks = takes_masks,
                                  .image_size = image_size,
                                  .channels = channels};
    const WithoutGil released;
    extractor_ = std::make_unique<FeatureExtractor>(request);
  }

  int64_t feature_count() const { return extractor_->feature_count(); }
  int channels() const { return extractor_->card().preprocess.pixels().channels; }

  /// Returns [items, feature_count]. Any unreadable item is an error, since the rows must match the
  /// list.
  FeatureArray embed(const std::vector<nb::object>& items) {
    const PixelFormat& format = extractor_->card().preprocess.pixels();
    const ListedImages images(items, extractor_->decoding(), format.channels);
    auto rows = std::make_unique<std::vector<float>>();
    {
      const WithoutGil released;
      const std::lock_guard lock(mutex_);
      const Tally tally(images, format);
      BadImages bad([](const std::string& name, const std::string& reason) {
        reject("cannot embed {}: {}", name, reason);
      });
      extractor_->embed(tally, bad, [&](int64_t sample, std::span<const float> row) {
        extractor_->require_finite(row, images, sample);
        rows->insert(rows->end(), row.begin(), row.end());
      });
      // A few images are too little evidence of the data's scale to justify a refusal.
      const PixelLosses losses = tally.losses();
      if (losses.images >= kFewestToJudge && !losses.misfit().empty())
        extractor_->check_scale(losses, images);
      if (!losses.sentences().empty() && !std::exchange(has_warned_, true))
        warn_of(losses.sentences());
    }
    return as_array(std::move(rows));
  }

  /// Returns the features of a dataset's readable images, and the list of their names.
  nb::tuple embed_dataset(const nb::bytes& paths) {
    auto rows = std::make_unique<std::vector<float>>();
    std::vector<std::string> names;
    {
      const std::string given = text_of(paths);
      const WithoutGil released;
      const std::lock_guard lock(mutex_);
      const auto dataset = open_dataset(given, extractor_->decoding());
      extractor_->extract_checked(*dataset, [&](int64_t sample, std::span<const float> row) {
        rows->insert(rows->end(), row.begin(), row.end());
        names.push_back(dataset->name(sample));
      });
    }
    nb::list name_list;
    for (const std::string& name : names) name_list.append(nb::bytes(name.data(), name.size()));
    return nb::make_tuple(as_array(std::move(rows)), name_list);
  }

  /// Returns the classifier's weights [classes, features], its biases and its classes' names.
  nb::tuple classifier() const {
    const Classifier own = required_classifier(extractor_->saved());
    nb::list names;
    for (const std::string& name : own.class_names)
      names.append(nb::bytes(name.data(), name.size()));
    return nb::make_tuple(as_array(std::make_unique<std::vector<float>>(own.head.weights.values)),
                          own.head.biases, names);
  }

 private:
  /// Hands the rows over to a NumPy array without copying them.
  FeatureArray as_array(std::unique_ptr<std::vector<float>> rows) const {
    const auto columns = static_cast<size_t>(feature_count());
    std::vector<float>& values = *rows;
    const nb::capsule owner(
        rows.release(), [](void* held) noexcept { delete static_cast<std::vector<float>*>(held); });
    return {values.data(), {values.size() / columns, columns}, owner};
  }

  std::unique_ptr<FeatureExtractor> extractor_;
  std::mutex mutex_;
  static constexpr int64_t kFewestToJudge = 16;
  bool has_warned_ = false;  // Losses in the conversion of pixels are reported only once.
};

}  // namespace

void bind_encoder(nb::module_& module) {
  nb::class_<Embedder>(module, "Encoder")
      .def(nb::init<const nb::bytes&, const std::string&, const std::string&, const std::string&,
                    std::optional<double>, bool, int64_t, int64_t>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg())
      .def("feature_count", &Embedder::feature_count)
      .def("channels", &Embedder::channels)
      .def("classifier", &Embedder::classifier)
      .def("embed", &Embedder::embed)
      .def("embed_dataset", &Embedder::embed_dataset);
}

}  // namespace passl::python
