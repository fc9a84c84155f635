#include "jobs/probing/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/support/error.h"
#include "core/support/stopwatch.h"
#include "data/inspect/identity.h"
#include "eval/features/feature_table.h"
#include "eval/probes/linear_probe.h"
#include "jobs/launch/device.h"
#include "jobs/launch/failures.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// Returns the image of each row, over all ranks, and adds to `total`.
std::vector<int64_t> extract(FeatureExtractor& extractor, const LabelledData& data,
                             FeatureTable& table, Extraction& total, ProcessGroup& process_group) {
  std::vector<int64_t> samples;
  const Extraction own =
      extractor.extract(*data.images, [&](int64_t sample, std::span<const float> features) {
        table.append(features, data.labels[sample]);
        samples.push_back(sample);
      });
  total.unreadable += own.unreadable;
  total.losses += own.losses;
  return joined(process_group, samples);
}

/// Those that decode may still not suit the model, by their channels or their values.
std::vector<int64_t> images_without_rows(const LabelledData& data,
                                         const std::vector<int64_t>& samples) {
  std::vector<int64_t> missing;
  std::ranges::set_difference(spread_indices(data.images->size(), data.images->size()), samples,
                              std::back_inserter(missing));
  return missing;
}

DataCounts counts_of(const SetAside& set_aside, const Extraction& extraction) {
  DataCounts counts(set_aside.unreadable + extraction.unreadable, set_aside.omissions.total(),
                    extraction.losses);
  counts.add("unlabelled_images", set_aside.unlabelled);
  counts.add("duplicate_images", set_aside.duplicates);
  counts.add("overlap_images", set_aside.overlap);
  return counts;
}

Estimate estimate(const std::vector<double>& draws) {
  const auto count = static_cast<double>(draws.size());
  const double mean = std::reduce(draws.begin(), draws.end()) / count;
  double squares = 0;
  for (const double draw : draws) squares += (draw - mean) * (draw - mean);
  return {mean, std::sqrt(squares / (count - 1))};
}

FewLabelScores probe_fraction(Backend& backend, const Examples& train, const Examples& val,
                              int64_t classes, double fraction, const ProbeSettings& settings,
                              ProcessGroup& process_group) {
  std::vector<double> linear;
  std::vector<double> votes;
  int64_t images = 0;
  for (int64_t draw = 0; draw < settings.repeats; ++draw) {
    const uint64_t seed = Random(settings.seed).at("draw").at(draw).bits();
    const Examples few = train.select(draw_from_each_class(train.labels, fraction, seed));
    images = few.rows();
    // More neighbours than a class has images would let the others outvote it.
    KnnSettings knn = settings.knn;
    knn.neighbours = std::min(knn.neighbours, std::max<int64_t>(images / classes, 1));
    linear.push_back(LinearProbe(backend, few, classes, process_group).verdicts(val).top1());
    votes.push_back(
        Verdicts{val.labels, knn_classify(backend, few, val, knn, process_group)}.top1());
  }
  return {fraction, images, estimate(linear), estimate(votes)};
}

}  // namespace

size_t feature_budget(const ProbeSettings& settings, const ProcessGroup& process_group) {
  if (settings.memory_bytes > 0) return settings.memory_bytes;
  return make_reference_backend()->memory_limit() / process_group.place().size_on_node / 4;
}

ProbeScores probe_features(Backend& backend, const Examples& train, const Examples& val,
                           int64_t classes, const ProbeSettings& settings,
                           ProcessGroup& process_group) {
  ProbeScores scores{.train_images = train.rows(), .val_images = val.rows()};
  scores.classes = classes;
  scores.knn_neighbours =
      std::min(train.rows(), settings.knn.neighbours > 0 ? settings.knn.neighbours
                                                         : neighbours_for(train.labels));
  Stopwatch watch;
  scores.knn = {val.labels, knn_classify(backend, train, val, settings.knn, process_group)};
  console::say(fmt::format("kNN in {:.2f}s, with k = {} at temperature {}", watch.seconds(),
                           scores.knn_neighbours, settings.knn.temperature));
  watch = {};
  const LinearProbe linear(backend, train, classes, process_group);
  scores.linear = linear.verdicts(val);
  console::say(
      fmt::format("logistic regression in {:.2f}s, with an L2 penalty of {:.2g}, chosen on "
                  "held-out training images",
                  watch.seconds(), linear.penalty()));
  scores.linear_top1 = scores.linear.top1();
  scores.linear_top5 = scores.linear.top5();
  scores.knn_top1 = scores.knn.top1();
  scores.penalty = linear.penalty();
  for (const double fraction : settings.fractions)
    scores.few_labels.push_back(
        probe_fraction(backend, train, val, classes, fraction, settings, process_group));
  return scores;
}

ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data, KnnSettings knn) {
  return probe(backbone, data, {.knn = knn}, single_process());
}

ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data,
                  const ProbeSettings& settings, ProcessGroup& process_group) {
  std::unique_ptr<FeatureExtractor> extractor;
  std::unique_ptr<SgdProtocol> papers;
  process_group.run_and_share_errors("the reading of the weights", [&] {
    extractor = std::make_unique<FeatureExtractor>(backbone, process_group);
    if (settings.sgd)
      papers = std::make_unique<SgdProtocol>(*extractor, data, *settings.sgd, process_group);
  });
  require_same_on_all_ranks(process_group, fmt::format("the weights {}", extractor->checksum()),
                            "Name a checkpoint that no run is writing.");
  const size_t budget = feature_budget(settings, process_group);
  FeatureTable train(extractor->feature_count(), budget);
  Extraction extraction;
  const std::vector<int64_t> train_samples =
      extract(*extractor, data.train, train, extraction, process_group);
  check_readable(data.train, images_without_rows(data.train, train_samples), data.class_names,
                 backbone.unreadable_share);
  FeatureTable val(extractor->feature_count(), budget - train.bytes_in_memory());
  std::vector<int64_t> samples = extract(*extractor, data.val, val, extraction, process_group);
  check_readable(data.val, images_without_rows(data.val, samples), data.class_names,
                 backbone.unreadable_share);
  extractor->check_scale(extraction.losses, *data.train.images);

  const Examples scored = val.examples(process_group);
  const Examples known = train.examples(process_group);
  ProbeScores scores =
      probe_features(extractor->backend(), known, scored, data.classes, settings, process_group);
  scores.val_samples = std::move(samples);
  if (papers) scores.sgd = papers->run(known, train_samples, scored, settings.seed);
  scores.counts = counts_of(data.set_aside, extraction);
  return scores;
}

std::string to_string(const ProbeScores& scores) {
  // With five classes or fewer, every answer is among the top five.
  return fmt::format(
      "linear top-1 {:.2f}%   {}kNN top-1 {:.2f}%   always guessing {:.2f}%{}", scores.linear_top1,
      scores.classes > 5 ? fmt::format("linear top-5 {:.2f}%   ", scores.linear_top5) : "",
      scores.knn_top1, scores.linear.majority(), scores.counts.words());
}

}  // namespace passl
