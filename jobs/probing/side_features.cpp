#include "jobs/probing/side_features.h"

#include <algorithm>
#include <numeric>

#include <dlfcn.h>

#include "backends/backends.h"
#include "core/support/even_split.h"
#include "core/support/text.h"
#include "data/index/feature_cache.h"
#include "data/sources/subset.h"
#include "jobs/launch/version.h"
#include "jobs/output/console.h"
#include "jobs/probing/overlap.h"
#include "recipe/data_settings.h"

namespace passl {
namespace {

/// Describes the file that holds this code. A rebuilt program may compute other features under the
/// same version number.
std::string stamp_of_this_build() {
  static const int kAnchor = 0;
  Dl_info found{};
  const bool is_library = dladdr(&kAnchor, &found) != 0 && found.dli_fname != nullptr &&
                          std::string_view(found.dli_fname).find(".so") != std::string_view::npos;
  const std::filesystem::path file = is_library ? found.dli_fname : "/proc/self/exe";
  std::error_code ignored;
  return fmt::format("{} {} {}", version(), std::filesystem::file_size(file, ignored),
                     std::filesystem::last_write_time(file, ignored).time_since_epoch().count());
}

/// Spells out everything besides the decoded pixels that the features depend on.
std::string cache_key_of(FeatureExtractor& extractor) {
  const SavedBackbone& saved = extractor.saved();
  return fmt::format("{}\n{}\n{}\n{}\n{}", stamp_of_this_build(), saved.fingerprint(),
                     saved.request().range, static_cast<int>(saved.request().precision),
                     extractor.backend().description());
}

/// Does what FeatureExtractor::extract does, but encodes only the images that the cache lacks, and
/// calls `sink` in no particular order.
Extraction extract_through(FeatureCache& cache, FeatureExtractor& extractor,
                           const LabelledData& side, const Encoder::Sink& sink) {
  ProcessGroup& process_group = extractor.process_group();
  std::vector<uint64_t> contents = side.contents;
  if (contents.empty()) {
    for (const Identity& each : identify_all(*side.images, process_group))
      contents.push_back(each.content);
  }
  Tally tally(*side.images, extractor.card().preprocess.pixels());

  // Each rank looks for its own shard, and all of them then share the images that are left.
  const EvenSplit shards{tally.size(), process_group.size()};
  const int64_t first = shards.begin(process_group.rank());
  std::vector<int64_t> missing(shards.size(process_group.rank()));
  std::iota(missing.begin(), missing.end(), first);
  process_group.run_and_share_errors("the reading of cached features", [&] {
    cache.find(std::span(contents).subspan(first, missing.size()),
               [&](int64_t i, std::span<const float> features, uint16_t note) {
                 tally.set_note(first + i, note);
                 sink(first + i, features);
                 missing[i] = kNoSample;
               });
  });
  std::erase(missing, kNoSample);
  missing = joined(process_group, missing);
  if (const int64_t cached = tally.size() - std::ssize(missing); cached > 0)
    console::say(fmt::format("features of {} from the cache", counted(cached, "image")));

  Extraction extraction;
  std::vector<int64_t> encoded;
  if (!missing.empty()) {
    extraction =
        extractor.extract(Subset(tally, missing), [&](int64_t i, std::span<const float> features) {
          const int64_t sample = encoded.emplace_back(missing[i]);
          cache.add(contents[sample], features, tally.note(sample));
          sink(sample, features);
        });
  }
  // A file that changed after it was hashed must not leave its features under the old hash.
  const std::vector<Identity> now =
      identify_exactly(*side.images, encoded, default_loader_threads(cpu_thread_count()));
  std::set<uint64_t> changed;
  for (size_t i = 0; i < encoded.size(); ++i) {
    if (now[i].content != contents[encoded[i]]) changed.insert(contents[encoded[i]]);
  }
  cache.commit(changed);

  for (const std::string& notes : process_group.all_gather(tally.notes(), kEvaluation))
    tally.merge(notes);
  extraction.losses = tally.losses();
  return extraction;
}

}  // namespace

SideFeatures features_of(FeatureExtractor& extractor, const LabelledData& side, FeatureTable& table,
                         size_t cache_bytes) {
  ProcessGroup& process_group = extractor.process_group();
  std::vector<int64_t> samples;
  const auto keep = [&](int64_t sample, std::span<const float> features) {
    table.append(features, side.labels[sample]);
    samples.push_back(sample);
  };
  FeatureCache cache(cache_bytes > 0 ? cache_key_of(extractor) : "", extractor.feature_count(),
                     cache_bytes);
  // The ranks must take the same way, although their machines' caches may differ.
  int64_t unable = cache.can_hold(side.images->size()) ? 0 : 1;
  sum_over(process_group, std::span(&unable, 1));
  const Extraction problems = unable > 0 ? extractor.extract(*side.images, keep)
                                         : extract_through(cache, extractor, side, keep);

  samples = joined(process_group, samples);
  std::vector<int64_t> order(samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t row) { return samples[row]; });
  SideFeatures result{.examples = table.examples(process_group).select(order),
                      .samples = values_at(samples, order),
                      .problems = problems};
  result.examples.groups = values_at(side.groups, result.samples);
  return result;
}

}  // namespace passl
