#include "jobs/probing/probe.h"

#include <algorithm>

#include "backends/backends.h"
#include "core/support/error.h"
#include "data/inspect/identity.h"
#include "eval/statistics/folds.h"
#include "jobs/probing/sgd_protocol.h"

namespace passl {
namespace {

DataCounts counts_of(const SetAside& set_aside, const Extraction& extraction) {
  DataCounts counts(set_aside.unreadable + extraction.unreadable, set_aside.omissions.total(),
                    extraction.losses);
  counts.add("unlabelled_images", set_aside.unlabelled);
  counts.add("duplicate_images", set_aside.duplicates);
  counts.add("overlap_images", set_aside.overlap);
  return counts;
}

}  // namespace

size_t feature_budget(const ProbeSettings& settings, const ProcessGroup& process_group) {
  if (settings.memory_bytes > 0) return settings.memory_bytes;
  return make_reference_backend()->memory_limit() / process_group.place().size_on_node / 4;
}

Probing::Probing(FeatureExtractor& extractor, const ProbeData& data, const ProbeSettings& settings)
    : extractor_(extractor), data_(data), settings_(settings) {
  // Bad SGD settings are refused before the extraction, which may take hours.
  if (settings.sgd) {
    require(!data.is_cross_validated(), "the SGD protocol needs a validation side");
    extractor.process_group().run_and_share_errors(
        "the check of the SGD settings", [&, &given = *settings.sgd] {
          sgd_ = std::make_unique<SgdProtocol>(extractor, data, given);
        });
  }
  const size_t budget = feature_budget(settings, extractor.process_group());
  unreadable_.train = extract(data.train, budget);
  if (!data.is_cross_validated())
    unreadable_.val = extract(data.val, budget - tables_.front()->bytes_in_memory());
  extractor.check_scale(problems_.losses, *data.train.images);
}

Probing::~Probing() = default;

std::vector<int64_t> Probing::extract(const LabelledData& side, size_t budget_bytes) {
  tables_.push_back(std::make_unique<FeatureTable>(extractor_.feature_count(), budget_bytes));
  const SideFeatures& found =
      sides_.emplace_back(features_of(extractor_, side, *tables_.back(), settings_.cache_bytes));
  problems_.unreadable += found.problems.unreadable;
  problems_.losses += found.problems.losses;
  std::vector<int64_t> missing;
  std::ranges::set_difference(spread_indices(side.images->size(), side.images->size()),
                              found.samples, std::back_inserter(missing));
  check_readable(side, missing, data_.class_names, extractor_.saved().request().unreadable_share);
  return missing;
}

ProbeScores Probing::cross_validate(const ProbeObserver& observe) {
  const SideFeatures& all = sides_.front();
  std::vector<ProbeRound> rounds;
  std::vector<int64_t> scored;
  for (const FoldRows& rows : rounds_of(values_at(data_.train.folds, all.samples))) {
    rounds.push_back(
        {.train = all.examples.select(rows.fitted), .val = all.examples.select(rows.scored)});
    scored.insert(scored.end(), rows.scored.begin(), rows.scored.end());
  }
  if (rounds.empty()) reject("the model can read too few of the images to score any. Add more.");
  ProbeScores scores = probe_rounds(extractor_.backend(), rounds, data_.classes, settings_,
                                    extractor_.process_group(), observe);
  scores.val_samples = values_at(all.samples, scored);
  scores.sizes.folds = std::ssize(rounds);
  scores.dependence.is_cross_validated = true;
  return scores;
}

ProbeScores Probing::score(LinearHead* head) {
  Predictions held_out;
  const auto keep = [&](const LinearProbe& linear, const ProbeRound& round) {
    if (head == nullptr) return;
    constexpr int64_t kMostForCalibration = 5000;
    *head = linear.head();
    held_out.append(
        linear.predict(round.val.select(spread_indices(round.val.rows(), kMostForCalibration)),
                       Probabilities::keep));
  };
  ProbeScores scores;
  if (data_.is_cross_validated()) {
    scores = cross_validate(keep);
    if (head != nullptr)
      *head = LinearProbe(extractor_.backend(), sides_.front().examples, data_.classes,
                          extractor_.process_group())
                  .head();
  } else {
    const SideFeatures& train = sides_.front();
    const SideFeatures& val = sides_.back();
    const ProbeRound round{.train = train.examples, .val = val.examples};
    scores = probe_rounds(extractor_.backend(), {&round, 1}, data_.classes, settings_,
                          extractor_.process_group(), keep);
    scores.val_samples = val.samples;
    if (sgd_) scores.sgd = sgd_->run(train.examples, train.samples, val.examples, settings_.seed);
  }
  if (head != nullptr) head->calibrate(held_out);
  scores.counts = counts_of(data_.set_aside, problems_);
  return scores;
}

ProbeScores probe(FeatureExtractor& extractor, const ProbeData& data,
                  const ProbeSettings& settings) {
  return Probing(extractor, data, settings).score();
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
