#include "jobs/probing/sgd_protocol.h"

#include <algorithm>
#include <array>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/even_split.h"
#include "core/support/stopwatch.h"
#include "data/loading/batches.h"
#include "eval/probes/scores.h"
#include "eval/probes/sgd_probe.h"
#include "eval/statistics/folds.h"
#include "jobs/output/console.h"
#include "models/ramp.h"
#include "recipe/data_settings.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// Draws a share of each class's rows, in whole groups if there are enough of those.
std::vector<int64_t> rows_for_tuning(const Examples& known, double share, uint64_t seed) {
  std::vector<int64_t> rows;
  if (!known.groups.empty()) {
    const std::vector<int32_t> parts =
        stratified_parts(known.labels, known.groups, std::array{1 - share, share}, seed);
    for (int64_t row = 0; row < known.rows(); ++row) {
      if (parts[row] == 1) rows.push_back(row);
    }
  }
  return rows.empty() ? draw_from_each_class(known.labels, share, seed) : rows;
}

}  // namespace

TransformList parse_augment(const std::string& yaml, const std::string& origin,
                            const ViewFormat& format) {
  const Setting given =
      parse_yaml(fmt::format("{{augment: {}}}", yaml), origin, /*numbered=*/false);
  Resolution resolution;
  Options options(given, resolution);
  TransformList augment(options, "augment", {}, format);
  reject_unknown_keys(given, resolution.settings);
  return augment;
}

SgdProtocol::SgdProtocol(FeatureExtractor& extractor, const ProbeData& data,
                         const SgdSettings& settings)
    : extractor_(extractor),
      data_(data),
      settings_(settings),
      process_group_(extractor.process_group()),
      batch_size_(std::min(settings.batch_size, data.train.images->size())),
      augment_(parse_augment(settings.augment, "--sgd-augment", extractor.card().view_format())) {
  if (batch_size_ < process_group_.size())
    reject("a batch of {} leaves some of the {} ranks no image. Start fewer.", batch_size_,
           process_group_.size());
}

SgdProtocol::Classifiers SgdProtocol::train(const std::set<int64_t>& held_out, uint64_t seed) {
  std::vector<double> rates = settings_.rates;
  for (double& rate : rates) rate *= static_cast<double>(batch_size_) / 256;
  SgdProbe heads(extractor_.backend(), extractor_.feature_count(), data_.classes, batch_size_,
                 rates);
  SgdProbe tuning_heads(extractor_.backend(), extractor_.feature_count(), data_.classes,
                        batch_size_, rates);

  const Clock clock{settings_.epochs, data_.train.images->size() / batch_size_};
  const Ramp schedule{1, 0, clock.total_steps()};
  const EvenSplit shards{batch_size_, process_group_.size()};
  BadImages bad;  // It reports nothing, since the extraction has already named them.
  const Sampling sampling{.seed = seed,
                          .batch_size = batch_size_,
                          .views = 1,
                          .end_step = clock.total_steps(),
                          .first_row = shards.begin(process_group_.rank()),
                          .rows = shards.size(process_group_.rank())};
  Loader loader(training_batches(*data_.train.images, augment_, sampling, bad),
                default_loader_threads(cpu_thread_count()));
  const Stopwatch watch;
  for (int64_t step = 1; step <= clock.total_steps(); ++step) {
    LabelledFeatures own{{extractor_.feature_count()}, {}};
    std::vector<int32_t> tuning_labels;
    extractor_.embed(loader.next(), [&](int64_t sample, std::span<const float> features) {
      own.features.append(features);
      own.labels.push_back(data_.train.labels[sample]);
      tuning_labels.push_back(held_out.contains(sample) ? kUnlabelled : own.labels.back());
    });
    LabelledFeatures batch = joined(process_group_, own);
    heads.step(batch, schedule(step - 1));
    batch.labels = joined(process_group_, tuning_labels);
    tuning_heads.step(batch, schedule(step - 1));
    console::show_progress("SGD", step, clock.total_steps(), watch.seconds());
    if (!console::is_terminal() && step % clock.steps_per_epoch == 0)
      console::say(fmt::format("SGD epoch {}/{}", step / clock.steps_per_epoch, clock.epochs));
  }
  console::set_status("");
  return {.on_all = heads.weights(), .without_held_out = tuning_heads.weights()};
}

SgdScores SgdProtocol::run(const Examples& known, std::span<const int64_t> samples,
                           const Examples& val, uint64_t seed) {
  constexpr double kMostHeldOut = 50'000;
  const std::vector<int64_t> rows =
      rows_for_tuning(known, std::min(0.2, kMostHeldOut / static_cast<double>(known.rows())), seed);
  std::set<int64_t> held_out;
  for (const int64_t row : rows) held_out.insert(samples[row]);
  const Classifiers classifiers = train(held_out, seed);
  const std::vector<Matrix>& weights = classifiers.on_all;

  const Examples held = known.select(rows);
  const auto predict = [&](const Matrix& head, const Examples& images) {
    return linear_predict(extractor_.backend(), head, images.with_ones(), process_group_);
  };
  SgdScores scores;
  for (size_t i = 0; i < weights.size(); ++i)
    scores.rates.push_back({.rate = settings_.rates[i],
                            .held_out_top1 = predict(classifiers.without_held_out[i], held).top1(),
                            .top1 = predict(weights[i], val).top1()});
  const auto chosen = std::ranges::max_element(scores.rates, {}, &SgdScores::Rate::held_out_top1);
  scores.rate = chosen->rate;
  scores.predictions = predict(weights[chosen - scores.rates.begin()], val);
  scores.best_on_val = std::ranges::max(scores.rates, {}, &SgdScores::Rate::top1);
  const auto [least, most] = std::ranges::minmax(settings_.rates);
  if (least < most && (scores.rate == least || scores.rate == most) &&
      chosen->held_out_top1 < 100) {
    console::warn(fmt::format("the best rate, {}, is at an end of --sgd-rates. Try more beyond it",
                              scores.rate));
  }
  return scores;
}

}  // namespace passl
