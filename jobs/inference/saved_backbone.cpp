#include "jobs/inference/saved_backbone.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/sources/pack.h"
#include "data/sources/subset.h"
#include "jobs/inference/model_location.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"
#include "jobs/training/setup/run_folder.h"
#include "weights/import/starting_weights.h"
#include "weights/public/public_model.h"

namespace passl {
namespace {

constexpr uint64_t kSeedOfUntrainedPublicModel = 0;

/// A run that began from pretrained weights keeps them in its start.safetensors. Any other run's
/// starting weights follow from the seed in its checkpoint, so no other file is needed.
std::shared_ptr<const Checkpoint> checkpoint_for(const BackboneRequest& request,
                                                 const std::shared_ptr<const Checkpoint>& named) {
  if (!request.untrained || !named->has("start")) return named;
  const std::filesystem::path beside = std::filesystem::canonical(named->path()).parent_path();
  const RunFolder folder(beside.filename() == "earlier" ? beside.parent_path() : beside);
  if (!is_there(folder.start())) {
    reject(
        "{} began from pretrained weights, but there is no {} to compare it with. Name the run's "
        "own folder. Or save its start, by its command with -o max_steps=0 and another --output, "
        "and add that folder to --checkpoint.",
        request.checkpoint, folder.start().string());
  }
  return std::make_shared<const Checkpoint>(folder.start());
}

/// Gives each of `bands` channels the average of the colours' means, and of their deviations.
void share_normalization(Preprocessing& steps, int64_t bands) {
  for (std::vector<double>* values : {&steps.mean, &steps.deviation}) {
    const double sum = std::accumulate(values->begin(), values->end(), 0.0);
    *values = std::vector(bands, sum / kImageChannels);
  }
}

ModelCard card_of_public_model(const PublicModel& model, const BackboneRequest& request) {
  Preprocessing steps = model.preprocessing();
  if (request.image_size > 0) steps.set_image_size(request.image_size);
  const int64_t own = std::ssize(steps.mean);
  // Grey images need no change, since they are repeated as the publishers' own code repeats them.
  if (request.channels > 1 && request.channels != own && own == kImageChannels) {
    share_normalization(steps, request.channels);
    steps.is_float = true;
  }
  // Values that need a range have more levels than bytes could keep.
  if (!request.range.empty()) steps.is_float = true;
  ModelCard card = model_card_from_json(
      {.architecture = model.architecture(), .preprocessing = steps.to_json()}, request.checkpoint);
  if (!request.range.empty()) card.set_range(parse_range(request.range));
  return card;
}

/// Refuses a model with a tensor that is missing, left over or of another shape. No value is read.
void check_tensors_fit(const PublicModel& model, const Backbone& backbone) {
  Trace trace(Precision::fp32);
  const Variable& images =
      trace.variables.declare("images", backbone.input_type(1), Region::exchange);
  backbone(Scope(trace, Role::inference), trace.graph.read(images));
  const StartingWeights matched(model.tensors(), StartingWeights::backbone, trace.variables);
}

void check_size_and_channels(const BackboneRequest& request) {
  constexpr int64_t kLargestSide = 8192;
  if (request.image_size < 0 || request.image_size > kLargestSide)
    reject("--image-size is {}, but it must be from 1 to {}.", request.image_size, kLargestSide);
  if (request.channels < 0 || request.channels > kMostChannels)
    reject("--channels is {}, but it must be from 1 to {}.", request.channels, kMostChannels);
}

void warn_of_partial_patches(const std::string& name, const Backbone& backbone) {
  const int64_t patch = backbone.architecture().image_sizes().multiple;
  const int64_t side = std::min(backbone.input().height, backbone.input().width);
  if (side % patch == 0) return;
  console::warn(fmt::format(
      "{} cuts images into patches of {} px, so at {} px it ignores their last {} rows and "
      "columns. An --image-size of {} loses none",
      name, patch, side, side % patch, side - side % patch));
}

}  // namespace

SavedBackbone::SavedBackbone(const BackboneRequest& request) : request_(request) {
  check_size_and_channels(request);
  ModelFiles files = locate_model(request.checkpoint);
  const WeightFile weights = files.open_weights();
  if (claims_to_be_ours(weights)) {
    checkpoint_ = std::make_shared<const Checkpoint>(*weights.safetensors);
  } else {
    public_model_ = std::make_shared<const PublicModel>(std::move(files), weights);
  }
  resolve();
  if (public_model_) {
    check_tensors_fit(*public_model_, card_.backbone);
    if (const std::vector<std::string>& assumed = public_model_->assumptions(); !assumed.empty()) {
      console::warn(fmt::format(
          "{} does not say all about its model, so this is assumed: {}. If that is wrong, so are "
          "the features. Name the model's timm or transformers folder, with its JSON files",
          name(), join(assumed, "; ")));
    }
  }
  if (request.image_size > 0) warn_of_partial_patches(name(), card_.backbone);
}

void SavedBackbone::resolve() {
  if (public_model_) {
    card_ = card_of_public_model(*public_model_, request_);
  } else {
    checkpoint_ = checkpoint_for(request_, checkpoint_);
    card_ = model_card(*checkpoint_, request_.range);
    if (request_.image_size > 0) card_ = card_.with_image_size(request_.image_size);
  }
  const int64_t channels = card_.backbone.input().channels();
  const bool repeats_grey = request_.channels == 1 && channels == kImageChannels;
  if (request_.channels > 0 && request_.channels != channels && !repeats_grey) {
    reject(
        "--channels is {}, but {} takes {}, and only a public RGB model can be given others. To "
        "adapt this one, train from it with --pretrained.",
        request_.channels, name(), channels);
  }
}

SavedBackbone SavedBackbone::untrained() const {
  SavedBackbone start = *this;
  if (!std::exchange(start.request_.untrained, true)) start.resolve();
  return start;
}

SavedBackbone SavedBackbone::fitted_to(const Dataset& dataset) const {
  if (!public_model_ || request_.channels > 0 || dataset.is_synthetic() ||
      card_.backbone.input().channels() != kImageChannels)
    return *this;
  constexpr int64_t kMostLookedAt = 16;
  const int64_t count = std::min(kMostLookedAt, dataset.size());
  std::vector<int64_t> indices(count);
  for (int64_t i = 0; i < count; ++i) indices[i] = i * dataset.size() / count;
  const int bands = survey(Subset(dataset, std::move(indices))).channels;
  if (bands == 1 || bands == kImageChannels) return *this;

  SavedBackbone fitted = *this;
  fitted.request_.channels = bands;
  fitted.resolve();
  console::warn(fmt::format(
      "{} was trained on RGB, and these images have {} bands. Its first layer gives every band an "
      "equal share, so it sees their average",
      name(), bands));
  return fitted;
}

SavedBackbone SavedBackbone::framed_like(const ModelCard& other) const {
  Setting settings = card_.to_settings();
  Setting framing = other.to_settings();
  for (const char* key : {"image_size", "preprocess"})
    settings.ensure("data").ensure(key) = framing.ensure("data").ensure(key);
  SavedBackbone framed = *this;
  framed.card_ = ModelCard::from_settings(settings);
  return framed;
}

std::string SavedBackbone::name() const {
  return checkpoint_ ? checkpoint_->path().string() : request_.checkpoint;
}

std::vector<std::filesystem::path> SavedBackbone::files() const {
  if (checkpoint_) return {checkpoint_->path()};
  std::vector<std::filesystem::path> paths = public_model_->files().weight_paths();
  if (const std::filesystem::path& config = public_model_->files().config; !config.empty())
    paths.push_back(config);
  return paths;
}

Metadata SavedBackbone::metadata() const {
  Metadata metadata = checkpoint_ ? migrate_model_metadata(*checkpoint_)
                                  : Metadata{{"seed", std::to_string(kSeedOfUntrainedPublicModel)}};
  if (checkpoint_ && request_.image_size == 0 && request_.range.empty()) return metadata;
  if (!request_.range.empty()) mark_range_misfits(metadata);  // since it is taken as intended
  ModelCardJson card = to_json(card_);
  metadata["architecture"] = std::move(card.architecture);
  metadata["preprocessing"] = std::move(card.preprocessing);
  return metadata;
}

Decoding SavedBackbone::decoding() const {
  Decoding decoding = card_.decoding;
  decoding.takes_masks = request_.takes_masks;
  decoding.hints = request_.hints;
  if (decoding.reduce_to == 0) decoding.reduce_to = kAnyReduction;
  return decoding;
}

bool SavedBackbone::is_pretrained_start() const {
  return request_.untrained && checkpoint_ && checkpoint_->has("start");
}

std::string SavedBackbone::checksum() const {
  return checkpoint_ ? checkpoint_->metadata("checksum") : public_model_->digest();
}

std::string SavedBackbone::fingerprint() const {
  const ModelCardJson card = to_json(card_);
  const size_t hash_of_card = std::hash<std::string>()(card.architecture + card.preprocessing);
  return fmt::format("{}-{:016x}{}", checksum(), hash_of_card, is_random() ? "-untrained" : "");
}

void SavedBackbone::load_into(Store& store) const {
  if (is_random()) {
    store.initialize(checkpoint_ ? checkpoint_->counter("seed") : kSeedOfUntrainedPublicModel);
  } else if (checkpoint_) {
    checkpoint_->restore(store);
  } else {
    StartingWeights(public_model_->tensors(), StartingWeights::backbone, store.variables())
        .write_to(store);
  }
}

}  // namespace passl
