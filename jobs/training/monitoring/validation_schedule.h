#pragma once

#include "jobs/train.h"
#include "jobs/training/monitoring/run_log.h"
#include "jobs/training/run_context.h"
#include "jobs/training/validation.h"
#include "jobs/training/verdict/best_backbone.h"

/// Decides at which steps a run is validated, compares each result with the run's start, and
/// keeps the best backbone.
namespace passl {

class ValidationSchedule {
 public:
  /// If `validator` is null, no step is ever due. It and `log` must outlive this object.
  ValidationSchedule(const RunContext& context, Validator* validator, RunLog& log);

  /// Validation is due every `validate_every` steps and at the end of the last epoch. A classifier
  /// is also scored wherever its run ends.
  bool is_due(int64_t step) const;

  /// Scores and logs the starting weights, if the recipe validates during the run. All ranks must
  /// call it.
  void score_start();
  /// Returns the scores of `step`, or none if it is not due. The trainer must hold that step's
  /// state. All ranks must call it.
  Metrics score_if_due(int64_t step);

  const TrainScores& scores() const { return scores_; }
  /// Adds the count of images that are in both data.train and data.val, if there is a validator.
  void add_overlap(DataCounts& counts) const;

 private:
  /// Returns the steps between validations, or 0 if there are no regular ones.
  int64_t interval() const;
  Metrics score(int64_t step);
  void warn_if_below_start(int64_t step);

  RunContext context_;
  Validator* validator_;
  RunLog& log_;
  TrainScores scores_;
  std::optional<BestBackbone> best_;  // only the writer keeps one
  bool has_warned_ = false;
};

}  // namespace passl
