#include "jobs/inference/feature_extractor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/even_split.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "data/loading/batches.h"
#include "data/sources/subset.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"
#include "recipe/data_settings.h"

namespace passl {
namespace {

void warn_if_range_differs(const SavedBackbone& saved) {
  if (saved.checkpoint() == nullptr) return;
  const std::optional<Interval> trained = model_card(*saved.checkpoint()).preprocess.pixels().range;
  const std::optional<Interval> given = saved.card().preprocess.pixels().range;
  if (trained && given && (trained->low != given->low || trained->high != given->high)) {
    console::warn(fmt::format("--range is {}, but the backbone was trained on values from {} to {}",
                              saved.request().range, trained->low, trained->high));
  }
}

std::vector<int64_t> contiguous_share(int64_t images, const ProcessGroup& process_group) {
  const EvenSplit shards{images, process_group.size()};
  std::vector<int64_t> indices(shards.size(process_group.rank()));
  std::iota(indices.begin(), indices.end(), shards.begin(process_group.rank()));
  return indices;
}

/// Deals out the images, a batch to each rank in turn. Ranks with more threads have larger batches.
std::vector<int64_t> dealt_share(int64_t images, const std::vector<int64_t>& batch_sizes,
                                 int rank) {
  const int64_t turn = std::reduce(batch_sizes.begin(), batch_sizes.end());
  std::vector<int64_t> indices;
  for (int64_t first = std::reduce(batch_sizes.begin(), batch_sizes.begin() + rank); first < images;
       first += turn) {
    for (int64_t i = first; i < std::min(first + batch_sizes[rank], images); ++i)
      indices.push_back(i);
  }
  return indices;
}

}  // namespace

// Each thread gets enough images to keep it busy, and to pay for the repacking of the weights that
// every batch does. A GPU gets the batch of the largest thread count.
int64_t batch_size_for(const Backbone& backbone, const DeviceChoice& device) {
  constexpr int64_t kActivationsPerThread = int64_t{1} << 21U;
  constexpr uint64_t kMostImagesPerThread = 32;
  constexpr int kMostThreads = 16;
  const auto per_thread = static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(
      kActivationsPerThread / backbone.activation_size(), 1, kMostImagesPerThread)));
  return per_thread *
         (device.gpus.empty() ? std::min(cpu_thread_count(), kMostThreads) : kMostThreads);
}

FeatureExtractor::FeatureExtractor(SavedBackbone saved, ProcessGroup& process_group,
                                   EncoderOutput output)
    : process_group_(process_group),
      saved_(std::move(saved)),
      device_(choose_device(saved_.request().device, saved_.request().precision)),
      backend_(make_backend(device_, process_group.place().rank_on_node)),
      fp32_backend_(device_.precision == Precision::fp64 ? make_cpu_backend() : nullptr),
      encoder_(card().backbone, device_.precision, batch_size_for(card().backbone, device_),
               *backend_, output) {
  if (!device_.gpus.empty()) console::say("device: " + backend_->description());
  warn_if_range_differs(saved_);
  saved_.load_into(encoder_.store());
}

void FeatureExtractor::require_finite(std::span<const float> features, const Dataset& dataset,
                                      int64_t sample) const {
  if (std::ranges::all_of(features, [](float value) { return std::isfinite(value); })) return;
  reject("the weights in {} give features that are not finite for {}. {}", saved_.name(),
         dataset.name(sample),
         device_.precision == Precision::fp16
             ? "They may be too large for fp16: try fp32."
             : "The run had diverged: train again with a lower rate.");
}

Extraction FeatureExtractor::extract(const Dataset& dataset, const Encoder::Sink& sink,
                                     const std::function<void()>& after_turn) {
  Tally tally(dataset, card().preprocess.pixels());
  BadImages bad([](const std::string& name, const std::string& reason) {
    console::say_on_any_rank(fmt::format("warning: leaving out {}: {}", name, reason));
  });
  const std::vector<int64_t> indices =
      after_turn ? dealt_share(dataset.size(),
                               process_group_.all_gather(encoder_.batch_size(), kEvaluation),
                               process_group_.rank())
                 : contiguous_share(dataset.size(), process_group_);
  const Subset own(tally, indices);
  const LoaderPlan plan = evaluation_batches(own, card().preprocess, encoder_.batch_size(), bad);
  Loader loader(plan, default_loader_threads(cpu_thread_count()));
  const auto checked = [&](int64_t sample, std::span<const float> features) {
    require_finite(features, own, sample);
    sink(indices[sample], features);
  };

  const Stopwatch watch;
  int64_t done = 0;
  const auto encode_until = [&](int64_t end) {
    process_group_.run_and_share_errors("the extraction of features", [&] {
      while (done < std::min(end, plan.end_batch)) {
        encoder_.embed(loader.next(), checked);
        console::show_progress("features", ++done, plan.end_batch, watch.seconds());
      }
    });
  };
  if (after_turn) {
    const int64_t turns = process_group_.all_reduce_max(plan.end_batch, kEvaluation);
    for (int64_t turn = 1; turn <= turns; ++turn) {
      encode_until(turn);
      after_turn();
    }
  } else {
    encode_until(plan.end_batch);
  }
  console::set_status("");
  int64_t unreadable = bad.count();
  sum_over(process_group_, std::span(&unreadable, 1));
  for (const std::string& notes : process_group_.all_gather(tally.notes(), kEvaluation))
    tally.merge(notes);
  console::say(fmt::format("features of {} in {}", counted(dataset.size() - unreadable, "image"),
                           console::duration(watch.seconds())));
  return {.unreadable = unreadable, .losses = tally.losses()};
}

DataCounts FeatureExtractor::extract_checked(const Dataset& dataset, const Encoder::Sink& sink,
                                             const std::function<void()>& after_turn) {
  const Omissions omissions = dataset.omissions();
  warn_of(omissions.sentences());
  const Extraction found = extract(dataset, sink, after_turn);
  const double share =
      saved_.request().unreadable_share.value_or(usual_unreadable_share(dataset.size()));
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
  // A range that the user named, or that clipped the training images too, is taken as intended.
  if (losses.misfit().empty() || !saved_.request().range.empty() ||
      (saved_.checkpoint() != nullptr && range_misfits(*saved_.checkpoint())))
    return warn_of(losses.sentences());
  const std::optional<Interval> own = card().preprocess.pixels().range;
  const std::optional<Interval> seen = survey(dataset).range;
  reject(
      "{}. They are on another scale than the model's{}. Rescale them, or name the values that "
      "mean black and white with --range LOW,HIGH{}.",
      losses.misfit(), own ? fmt::format(", which is {},{}", own->low, own->high) : "",
      seen ? fmt::format("; a sample of these images spans {},{}", seen->low, seen->high) : "");
}

void FeatureExtractor::embed(const Dataset& dataset, BadImages& bad, const Encoder::Sink& sink) {
  const LoaderPlan plan =
      evaluation_batches(dataset, card().preprocess, encoder_.batch_size(), bad);
  Loader loader(plan, default_loader_threads(cpu_thread_count()));
  for (int64_t batch = 0; batch < plan.end_batch; ++batch) encoder_.embed(loader.next(), sink);
}

void FeatureExtractor::embed(const Batch& batch, const Encoder::Sink& sink) {
  const size_t bytes = card().preprocess.bytes_of(0);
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
