#include "jobs/explore/collection.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <unordered_map>

#include "core/support/files.h"
#include "core/support/unicode.h"
#include "data/codecs/npy.h"
#include "data/sources/pack.h"
#include "data/sources/sources.h"
#include "data/sources/subset.h"
#include "eval/explore/directions.h"
#include "jobs/inference/feature_extractor.h"

namespace passl {
namespace {

Matrix read_features(const std::filesystem::path& path) try {
  constexpr int64_t kValuesAtOnce = 1 << 20;
  if (!is_there(path)) throw BadImage("there is no such file");
  const NpyHeader header(read_start(path, NpyHeader::kLongest));
  const Shape& shape = header.shape();
  if (shape.size() != 2 || shape[0] > INT32_MAX || shape[1] > (1 << 14))
    throw BadImage("it must be [images, features], with at most 16,384 features");
  if (std::cmp_greater(header.offset_of_item(shape[0]), file_size(path)))
    throw BadImage("its array is cut short");
  Matrix features{shape[1], std::vector<float>(shape[0] * shape[1])};
  for (int64_t first = 0; first < shape[0]; first += kValuesAtOnce / shape[1]) {
    const int64_t rows = std::min(kValuesAtOnce / shape[1], shape[0] - first);
    header.decode_values(
        read_encoded(path, header.offset_of_item(first), rows * header.item().bytes()),
        std::span(features.values).subspan(first * shape[1], rows * shape[1]));
  }
  if (!std::ranges::all_of(features.values, [](float value) { return std::isfinite(value); }))
    throw BadImage("some of its values are not finite");
  return features;
} catch (const BadImage& bad) {
  reject("cannot read the features in {}: {}.", path.string(), bad.what());
}

/// Reads the lines of the text file beside the features. Without one, the rows get their numbers.
std::vector<std::string> read_row_names(const std::filesystem::path& path, int64_t rows) {
  std::vector<std::string> names;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    names.push_back(line.substr(0, line.find('\r')));
  while (!file.is_open() && std::ssize(names) < rows) names.push_back(std::to_string(names.size()));
  if (std::ssize(names) != rows)
    reject("{} has {} lines, but the features beside it have {} rows.", path.string(), names.size(),
           rows);
  return names;
}

/// Finds the image of each row, by its name.
std::vector<int64_t> images_named(const std::vector<std::string>& names, const Dataset& dataset) {
  const auto key_of_name = [here = std::filesystem::current_path()](const std::string& name) {
    return (here / name).lexically_normal().string();
  };
  std::unordered_map<std::string, int64_t> indices;
  for (int64_t i = 0; i < dataset.size(); ++i)
    indices.emplace(key_of_name(as_one_line(dataset.name(i))), i);
  std::vector<int64_t> samples;
  for (const std::string& name : names) {
    const auto found = indices.find(key_of_name(name));
    if (found == indices.end()) {
      reject(
          "the features have a row for '{}', which is not in --data. They need the .txt file that "
          "passl_embed wrote beside them, and the same --data.",
          name);
    }
    samples.push_back(found->second);
  }
  return samples;
}

Decoding decoding_without_model(const BackboneRequest& request) {
  return {.reduce_to = kAnyReduction, .takes_masks = request.takes_masks, .hints = request.hints};
}

}  // namespace

Collection open_collection(const ExploreRequest& request,
                           const std::function<void(const Dataset*)>& before_work) {
  std::optional<SavedBackbone> model;
  if (request.features.empty()) model.emplace(request.backbone);
  std::shared_ptr<const Dataset> dataset;
  if (!request.data.empty())
    dataset = open_dataset(request.data,
                           model ? model->decoding() : decoding_without_model(request.backbone));
  before_work(dataset.get());

  Collection result;
  std::vector<int64_t> samples;
  if (model) {
    FeatureExtractor extractor(model->fitted_to(*dataset));
    result.directions.columns = extractor.feature_count();
    result.directions.values.reserve(dataset->size() * extractor.feature_count());
    result.counts =
        extractor.extract_checked(*dataset, [&](int64_t sample, std::span<const float> features) {
          result.directions.append(features);
          samples.push_back(sample);
        });
  } else {
    std::filesystem::path path = expand_home(request.features);
    result.directions = read_features(path);
    result.names = read_row_names(path.replace_extension(".txt"), result.size());
    if (dataset) samples = images_named(std::exchange(result.names, {}), *dataset);
  }
  if (result.size() < 2) reject("there is only one image, so there is nothing to compare it with.");
  for (int64_t row = 0; row < result.size(); ++row) normalize(result.directions.row(row));
  if (dataset) {
    result.images = std::make_shared<Subset>(dataset, std::move(samples));
    result.labels = result.images->labels();
  }
  return result;
}

}  // namespace passl
