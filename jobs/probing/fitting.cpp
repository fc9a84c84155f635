#include "jobs/probing/fitting.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "core/support/random.h"
#include "core/support/stopwatch.h"
#include "eval/probes/knn.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// AUROC needs every class's probability for every image. With more than this, they are not kept.
constexpr int64_t kMostProbabilities = int64_t{1} << 24U;

Estimate estimate(const std::vector<Predictions>& draws) {
  const auto count = static_cast<double>(draws.size());
  Estimate result{.hits = std::vector<double>(draws.front().labels.size())};
  for (const Predictions& draw : draws) {
    result.draws.push_back(draw.top1());
    std::ranges::transform(result.hits, draw.hits(), result.hits.begin(), std::plus{});
  }
  for (double& hit : result.hits) hit /= count;
  result.mean = std::reduce(result.draws.begin(), result.draws.end()) / count;
  double squares = 0;
  for (const double draw : result.draws) squares += (draw - result.mean) * (draw - result.mean);
  result.deviation = std::sqrt(squares / (count - 1));
  return result;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

FewLabelScores probe_fraction(Backend& backend, std::span<const ProbeRound> rounds, int64_t classes,
                              double fraction, const ProbeSettings& settings,
                              ProcessGroup& process_group) {
  std::vector<Predictions> linear(settings.repeats);
  std::vector<Predictions> votes(settings.repeats);
  int64_t images = 0;
  for (int64_t draw = 0; draw < settings.repeats; ++draw) {
    const uint64_t seed = Random(settings.seed).at("draw").at(draw).bits();
    for (const auto& [train, val] : rounds) {
      const Examples few = train.select(draw_from_each_class(train.labels, fraction, seed));
      images += few.rows();
      // With more neighbours than a class has images, the other classes would outvote it.
      KnnSettings knn = settings.knn;
      knn.neighbours = std::min(knn.neighbours, std::max<int64_t>(few.rows() / classes, 1));
      linear[draw].append(LinearProbe(backend, few, classes, process_group).predict(val));
      votes[draw].append(
          {.labels = val.labels, .predicted = knn_classify(backend, few, val, knn, process_group)});
    }
  }
  return {.fraction = fraction,
          .train_images = images / (settings.repeats * std::ssize(rounds)),
          .linear_top1 = estimate(linear),
          .knn_top1 = estimate(votes)};
}

}  // namespace

ProbeScores probe_rounds(Backend& backend, std::span<const ProbeRound> rounds, int64_t classes,
                         const ProbeSettings& settings, ProcessGroup& process_group,
                         const ProbeObserver& observe) {
  ProbeScores scores{.sizes = {.classes = classes}};
  std::vector<double> neighbours;
  Stopwatch watch;
  for (const auto& [train, val] : rounds) {
    scores.sizes.train_images += train.rows();
    scores.sizes.val_images += val.rows();
    std::ranges::copy(val.groups, std::back_inserter(scores.dependence.groups));
    neighbours.push_back(static_cast<double>(
        std::min(train.rows(), settings.knn.neighbours > 0 ? settings.knn.neighbours
                                                           : neighbours_for(train.labels))));
    scores.knn.append(
        {.labels = val.labels,
         .predicted = knn_classify(backend, train, val, settings.knn, process_group)});
  }
  scores.sizes.train_images /= std::ssize(rounds);
  scores.knn_neighbours = static_cast<int64_t>(median_of(neighbours));
  console::say(fmt::format("kNN in {:.2f}s, with k = {} at temperature {}", watch.seconds(),
                           scores.knn_neighbours, settings.knn.temperature));

  watch = {};
  const Probabilities probabilities = scores.sizes.val_images * classes <= kMostProbabilities
                                          ? Probabilities::keep
                                          : Probabilities::drop;
  std::vector<double> penalties;
  for (const ProbeRound& round : rounds) {
    const LinearProbe linear(backend, round.train, classes, process_group);
    scores.linear.append(linear.predict(round.val, probabilities));
    if (observe) observe(linear, round);
    penalties.push_back(linear.penalty());
  }
  scores.penalty = median_of(penalties);
  console::say(
      fmt::format("logistic regression in {:.2f}s, with an L2 penalty of {:.2g}, chosen on "
                  "held-out training images",
                  watch.seconds(), scores.penalty));
  for (const double fraction : settings.fractions)
    scores.few_labels.push_back(
        probe_fraction(backend, rounds, classes, fraction, settings, process_group));
  return scores;
}

ProbeScores probe_features(Backend& backend, const Examples& train, const Examples& val,
                           int64_t classes, const ProbeSettings& settings,
                           ProcessGroup& process_group) {
  const ProbeRound round{.train = train, .val = val};
  return probe_rounds(backend, {&round, 1}, classes, settings, process_group);
}

}  // namespace passl
