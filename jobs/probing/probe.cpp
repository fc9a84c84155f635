#include "jobs/probing/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/random.h"
#include "core/support/stopwatch.h"
#include "data/inspect/identity.h"
#include "eval/features/feature_table.h"
#include "eval/probes/knn.h"
#include "eval/probes/linear_probe.h"
#include "jobs/output/console.h"
#include "jobs/probing/sgd_protocol.h"

namespace passl {
namespace {

/// Appends this rank's features to `table`, and adds the problems of all ranks to `total`. Returns
/// the index of the image in each row, over the tables of all ranks.
std::vector<int64_t> extract(FeatureExtractor& extractor, const LabelledData& data,
                             FeatureTable& table, Extraction& total) {
  std::vector<int64_t> samples;
  const Extraction own =
      extractor.extract(*data.images, [&](int64_t sample, std::span<const float> features) {
        table.append(features, data.labels[sample]);
        samples.push_back(sample);
      });
  total.unreadable += own.unreadable;
  total.losses += own.losses;
  return joined(extractor.process_group(), samples);
}

/// Returns the images that gave no features. `separate_sides` has removed those that do not decode,
/// but an image's channels or values may still not suit the model.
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
    // With more neighbours than a class has images, the other classes would outvote it.
    KnnSettings knn = settings.knn;
    knn.neighbours = std::min(knn.neighbours, std::max<int64_t>(images / classes, 1));
    linear.push_back(LinearProbe(backend, few, classes, process_group).predict(val).top1());
    votes.push_back(Predictions{.labels = val.labels,
                                .predicted = knn_classify(backend, few, val, knn, process_group)}
                        .top1());
  }
  return {.fraction = fraction,
          .train_images = images,
          .linear_top1 = estimate(linear),
          .knn_top1 = estimate(votes)};
}

}  // namespace

size_t feature_budget(const ProbeSettings& settings, const ProcessGroup& process_group) {
  if (settings.memory_bytes > 0) return settings.memory_bytes;
  return make_reference_backend()->memory_limit() / process_group.place().size_on_node / 4;
}

ProbeScores probe_features(Backend& backend, const Examples& train, const Examples& val,
                           int64_t classes, const ProbeSettings& settings,
                           ProcessGroup& process_group) {
  ProbeScores scores{
      .sizes = {.classes = classes, .train_images = train.rows(), .val_images = val.rows()}};
  scores.knn_neighbours =
      std::min(train.rows(), settings.knn.neighbours > 0 ? settings.knn.neighbours
                                                         : neighbours_for(train.labels));
  Stopwatch watch;
  scores.knn = {.labels = val.labels,
                .predicted = knn_classify(backend, train, val, settings.knn, process_group)};
  console::say(fmt::format("kNN in {:.2f}s, with k = {} at temperature {}", watch.seconds(),
                           scores.knn_neighbours, settings.knn.temperature));
  watch = {};
  const LinearProbe linear(backend, train, classes, process_group);
  scores.linear = linear.predict(val);
  console::say(
      fmt::format("logistic regression in {:.2f}s, with an L2 penalty of {:.2g}, chosen on "
                  "held-out training images",
                  watch.seconds(), linear.penalty()));
  scores.penalty = linear.penalty();
  for (const double fraction : settings.fractions)
    scores.few_labels.push_back(
        probe_fraction(backend, train, val, classes, fraction, settings, process_group));
  return scores;
}

ProbeScores probe(FeatureExtractor& extractor, const ProbeData& data,
                  const ProbeSettings& settings) {
  ProcessGroup& process_group = extractor.process_group();
  // Bad SGD settings are refused before the extraction, which may take hours.
  std::unique_ptr<SgdProtocol> sgd;
  if (settings.sgd) {
    process_group.run_and_share_errors(
        "the check of the SGD settings", [&, &given = *settings.sgd] {
          sgd = std::make_unique<SgdProtocol>(extractor, data, given);
        });
  }

  Extraction extraction;
  const auto extract_side = [&](const LabelledData& side, FeatureTable& table) {
    std::vector<int64_t> samples = extract(extractor, side, table, extraction);
    check_readable(side, images_without_rows(side, samples), data.class_names,
                   extractor.saved().request().unreadable_share);
    return samples;
  };
  const size_t budget = feature_budget(settings, process_group);
  FeatureTable train_table(extractor.feature_count(), budget);
  const std::vector<int64_t> train_samples = extract_side(data.train, train_table);
  FeatureTable val_table(extractor.feature_count(), budget - train_table.bytes_in_memory());
  std::vector<int64_t> val_samples = extract_side(data.val, val_table);
  extractor.check_scale(extraction.losses, *data.train.images);

  const Examples val = val_table.examples(process_group);
  const Examples train = train_table.examples(process_group);
  ProbeScores scores =
      probe_features(extractor.backend(), train, val, data.classes, settings, process_group);
  scores.val_samples = std::move(val_samples);
  if (sgd) scores.sgd = sgd->run(train, train_samples, val, settings.seed);
  scores.counts = counts_of(data.set_aside, extraction);
  return scores;
}

ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data,
                  const ProbeSettings& settings) {
  FeatureExtractor extractor(backbone);
  return probe(extractor, data, settings);
}

std::string to_string(const ProbeScores& scores) {
  // With five classes or fewer, every answer is among the top five.
  return fmt::format(
      "linear top-1 {:.2f}%   {}kNN top-1 {:.2f}%   always guessing {:.2f}%{}",
      scores.linear.top1(),
      scores.sizes.classes > 5 ? fmt::format("linear top-5 {:.2f}%   ", scores.linear.top5()) : "",
      scores.knn.top1(), scores.linear.majority(), scores.counts.words());
}

}  // namespace passl
