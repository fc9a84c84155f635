#include "jobs/inference/feature_extractor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "data/loading/batches.h"
#include "data/sources/pack.h"
#include "data/sources/subset.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"
#include "jobs/training/setup/run_folder.h"

namespace passl {
namespace {

Decoding decoding_of(const ModelCard& card, const BackboneRequest& request) {
  Decoding decoding = card.decoding;
  decoding.takes_masks = request.takes_masks;
  if (decoding.reduce_to == 0) decoding.reduce_to = kAnyReduction;
  return decoding;
}

}  // namespace

// Enough pixels to keep every thread busy and to pay for repacking the weights, which each batch
// does. A GPU gets as many as the most threads would.
int64_t batch_size_for(const Backbone& backbone, const DeviceChoice& device) {
  constexpr int kMostThreads = 16;
  const int64_t pixels = int64_t{1} << (backbone.stem == Stem::small ? 15U : 19U);
  const auto each = static_cast<int64_t>(std::bit_floor(
      std::clamp<uint64_t>(pixels / Extents(backbone.input_type(1)).pixels(), 1, 32)));
  return each * (device.gpus.empty() ? std::min(cpu_thread_count(), kMostThreads) : kMostThreads);
}

Checkpoint open_checkpoint(const BackboneRequest& request) {
  Checkpoint named(find_checkpoint(request.checkpoint));
  if (!request.untrained || !named.has("start")) return named;
  const std::filesystem::path beside = std::filesystem::canonical(named.path()).parent_path();
  const RunFolder folder(beside.filename() == "earlier" ? beside.parent_path() : beside);
  if (!is_there(folder.start())) {
    reject(
        "{} began from pretrained weights, but there is no {} to compare it with. Name the run's "
        "own folder. Or save its start, by its command with -o max_steps=0 and another --output, "
        "and add that folder to --checkpoint.",
        request.checkpoint, folder.start().string());
  }
  return Checkpoint(folder.start());
}

Decoding decoding_for(const BackboneRequest& request) {
  return decoding_of(model_card(open_checkpoint(request)), request);
}

FeatureExtractor::FeatureExtractor(const BackboneRequest& request, ProcessGroup& process_group)
    : process_group_(process_group),
      request_(request),
      checkpoint_(open_checkpoint(request)),
      card_(model_card(checkpoint_, request.range)),
      device_(choose_device(request.device, request.precision)),
      backend_(make_backend(device_, process_group.place().rank_on_node)),
      probes_backend_(device_.precision == Precision::fp64 ? make_cpu_backend() : nullptr),
      encoder_(card_.backbone, device_.precision, batch_size_for(card_.backbone, device_),
               *backend_) {
  if (!device_.gpus.empty()) console::say("device: " + backend_->description());
  const std::optional<Interval> saved = model_card(checkpoint_).preprocess.pixels().range;
  const std::optional<Interval>& given = card_.preprocess.pixels().range;
  if (saved && given && (saved->low != given->low || saved->high != given->high)) {
    console::warn(fmt::format("--range is {}, but the backbone was trained on values from {} to {}",
                              request.range, saved->low, saved->high));
  }
  if (request.untrained && !checkpoint_.has("start")) {
    encoder_.store().initialize(checkpoint_.counter("seed"));
  } else {
    checkpoint_.restore(encoder_.store());
  }
}

Decoding FeatureExtractor::decoding() const { return decoding_of(card_, request_); }

void FeatureExtractor::require_finite(std::span<const float> features, const Dataset& dataset,
                                      int64_t sample) const {
  if (std::ranges::all_of(features, [](float value) { return std::isfinite(value); })) return;
  reject("the weights in {} give features that are not finite for {}. {}",
         checkpoint_.path().string(), dataset.name(sample),
         device_.precision == Precision::fp16
             ? "They may be too large for fp16: try fp32."
             : "The run had diverged: train again with a lower rate.");
}

Extraction FeatureExtractor::extract(const Dataset& dataset, const Encoder::Sink& sink) {
  Tally tally(dataset, card_.preprocess.pixels());
  BadImages bad([](const std::string& name, const std::string& reason) {
    console::say_on_any_rank(fmt::format("warning: leaving out {}: {}", name, reason));
  });
  const Groups shares{dataset.size(), process_group_.size()};
  const int64_t first = shares.begin(process_group_.rank());
  std::vector<int64_t> indices(shares.size(process_group_.rank()));
  std::iota(indices.begin(), indices.end(), first);
  const Subset own(tally, std::move(indices));
  const LoaderPlan plan = evaluation_batches(own, card_.preprocess, encoder_.batch_size(), bad);
  Loader loader(plan, default_loader_threads(cpu_thread_count()));
  const auto checked = [&](int64_t sample, std::span<const float> features) {
    require_finite(features, own, sample);
    sink(first + sample, features);
  };

  const Stopwatch watch;
  process_group_.run_and_share_errors("the extraction of features", [&] {
    for (int64_t batch = 1; batch <= plan.end_batch; ++batch) {
      encoder_.embed(loader.next(), checked);
      console::show_progress("features", batch, plan.end_batch, watch.seconds());
    }
  });
  console::set_status("");
  int64_t unreadable = bad.count();
  sum_over(process_group_, std::span(&unreadable, 1));
  for (const std::string& notes : process_group_.all_gather(tally.notes(), kEvaluation))
    tally.merge(notes);
  console::say(fmt::format("features of {} in {}", counted(dataset.size() - unreadable, "image"),
                           console::duration(watch.seconds())));
  return {unreadable, tally.losses()};
}

DataCounts FeatureExtractor::extract_checked(const Dataset& dataset, const Encoder::Sink& sink) {
  const Omissions omissions = dataset.omissions();
  warn_of(omissions.sentences());
  const Extraction found = extract(dataset, sink);
  const double share = request_.unreadable_share.value_or(usual_unreadable_share(dataset.size()));
  if (found.unreadable > most_unreadable(dataset.size(), share) ||
      found.unreadable == dataset.size()) {
    reject(
        "too many of the images cannot be read: {} of {}, named above. Mend them, or allow it "
        "with --max-unreadable SHARE.",
        found.unreadable, dataset.size());
  }
  check_scale(found.losses, dataset);
  return {found.unreadable, omissions.total(), found.losses};
}

void FeatureExtractor::check_scale(const PixelLosses& losses, const Dataset& dataset) const {
  if (losses.misfit().empty() || !request_.range.empty() || range_misfits(checkpoint_))
    return warn_of(losses.sentences());
  const std::optional<Interval> own = card_.preprocess.pixels().range;
  const std::optional<Interval> seen = survey(dataset).range;
  reject(
      "{}. They are on another scale than the model's{}. Rescale them, or name the values that "
      "mean black and white with --range LOW,HIGH{}.",
      losses.misfit(), own ? fmt::format(", which is {},{}", own->low, own->high) : "",
      seen ? fmt::format("; a sample of these images spans {},{}", seen->low, seen->high) : "");
}

void FeatureExtractor::embed(const Dataset& dataset, BadImages& bad, const Encoder::Sink& sink) {
  const LoaderPlan plan = evaluation_batches(dataset, card_.preprocess, encoder_.batch_size(), bad);
  Loader loader(plan, default_loader_threads(cpu_thread_count()));
  for (int64_t batch = 0; batch < plan.end_batch; ++batch) encoder_.embed(loader.next(), sink);
}

void FeatureExtractor::embed(const Batch& batch, const Encoder::Sink& sink) {
  const size_t bytes = card_.preprocess.bytes_of(0);
  const size_t size = encoder_.batch_size();
  Batch part{{std::vector<uint8_t>(size * bytes)}, {}};
  for (size_t first = 0; first < batch.samples.size(); first += size) {
    const size_t count = std::min(size, batch.samples.size() - first);
    part.samples.assign(size, kNoSample);
    std::copy_n(&batch.samples[first], count, part.samples.begin());
    std::copy_n(&batch.views[0][first * bytes], count * bytes, part.views[0].begin());
    encoder_.embed(part, sink);
  }
}

}  // namespace passl
