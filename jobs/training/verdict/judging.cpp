#include "jobs/training/verdict/judging.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "eval/statistics/intervals.h"
#include "jobs/output/console.h"
#include "jobs/probing/probe.h"
#include "jobs/training/validation.h"
#include "jobs/training/verdict/best_backbone.h"
#include "jobs/training/verdict/verdict_output.h"

namespace passl {
namespace {

/// A classifier may have a great many labelled images, and its own accuracy is its main result.
constexpr int64_t kMostToFitForClassifier = 20'000;

ProbeData sides_to_judge_on(const RunSetup& setup, ProbeData data) {
  const Separation how = separation_for(setup.recipe);
  if (setup.classifies()) {
    data = keep_unseen(std::move(data), how, single_process());
    data.train = at_most(kMostToFitForClassifier, data.train);
    data.val = half_of(data.val, ValidationHalf::judging);
  }
  return separate_sides(std::move(data), how);
}

Score top1_of(const ProbeScores& scores) {
  return accuracy_of(scores.linear.hits(), scores.dependence);
}

Score top1_difference(const ProbeScores& scores, const ProbeScores& baseline) {
  return paired_difference(scores.linear.hits(), baseline.linear.hits(), scores.dependence);
}

/// Probes models on the same images as a run's last backbone.
class Judge {
 public:
  Judge(const RunSetup& setup, const ProbeData& data)
      : setup_(setup),
        has_best_(BestBackbone(setup, data).is_kept()),
        sides_(sides_to_judge_on(setup, data)),
        last_(request_for(setup.folder->backbone())),
        last_scores_(probe_model("the last backbone", last_)) {}

  const ProbeScores& last_scores() const { return last_scores_; }

  Verdict verdict() const {
    const RunFolder& folder = *setup_.folder;
    const ProbeScores start =
        last_.step() == 0 ? last_scores_ : probe_as("the start", last_.untrained());
    const std::optional<ProbeScores> teacher = probe_teacher();
    const auto judged = [&](const std::filesystem::path& file, int64_t step,
                            const ProbeScores& own) {
      return JudgedBackbone{
          .file = file.string(),
          .step = step,
          .linear_top1 = top1_of(own),
          .versus_start = top1_difference(own, start),
          .versus_teacher = teacher ? std::optional(top1_difference(own, *teacher)) : std::nullopt};
    };
    Verdict verdict{.images = last_scores_.sizes.val_images,
                    .start = top1_of(start),
                    .teacher = teacher ? std::optional(top1_of(*teacher)) : std::nullopt,
                    .last = judged(folder.backbone(), last_.step(), last_scores_)};
    verdict.best = verdict.last;
    if (has_best_ && is_regular_validation(setup_.recipe, last_.step())) {
      const SavedBackbone best(request_for(folder.best()));
      const int64_t step = best.step();
      if (step != last_.step())
        verdict.best =
            judged(folder.best(), step, step == 0 ? start : probe_as("the best backbone", best));
    }
    // The choice can miss the start, if validation was off or data.val came later.
    if (verdict.best.versus_start.high < 0 && setup_.began_pretrained())
      verdict.best = judged(folder.start(), 0, start);
    return verdict;
  }

 private:
  BackboneRequest request_for(const std::string& model) const {
    return {.checkpoint = model,
            .device = setup_.recipe.device.name,
            .unreadable_share = separation_for(setup_.recipe).unreadable_share};
  }

  ProbeScores probe_model(const char* role, const SavedBackbone& model) const {
    console::say(fmt::format("probing {}", role));
    FeatureExtractor extractor(model);
    return probe(extractor, sides_);
  }

  /// Probes a model that is to be compared with the last backbone.
  ProbeScores probe_as(const char* role, const SavedBackbone& model) const {
    ProbeScores scores = probe_model(role, model);
    if (scores.val_samples != last_scores_.val_samples)
      reject("{} cannot read the same images as the last backbone.", role);
    return scores;
  }

  std::optional<ProbeScores> probe_teacher() const try {
    const FrozenTeacher* teacher = setup_.recipe.training.method->frozen_teacher();
    if (teacher == nullptr) return std::nullopt;
    BackboneRequest request = request_for(teacher->name());
    if (const std::optional<Interval> range = setup_.recipe.data.preprocess.pixels().range)
      request.range = fmt::format("{},{}", range->low, range->high);
    const SavedBackbone model = SavedBackbone(request).fitted_to(*sides_.train.images);
    return probe_as("the teacher",
                    model.framed_like(last_.card().with_image_size(teacher->image_size())));
  } catch (const InputError& error) {
    console::warn(fmt::format("the verdict leaves out the teacher, because {}", error.what()));
    return std::nullopt;
  }

  const RunSetup& setup_;
  bool has_best_;
  ProbeData sides_;
  SavedBackbone last_;
  ProbeScores last_scores_;
};

}  // namespace

void judge_run(const RunSetup& setup, const ProbeData& data, TrainScores& scores) try {
  const Judge judge(setup, data);
  if (!setup.classifies()) {
    scores.closing = judge.last_scores();
    console::say(to_string(judge.last_scores()));
  }
  const Verdict& verdict = scores.verdict.emplace(judge.verdict());
  console::say(to_text(verdict));
  if (setup.classifies()) console::say("That is the backbone alone, without its classifier.");
  add_to_report(verdict, setup.folder->report());
} catch (const InputError& error) {
  console::warn(fmt::format("there {}, because {}",
                            scores.closing ? "is no verdict" : "are no closing scores",
                            error.what()));
}

}  // namespace passl
