#include "jobs/training/checkpoints/checkpoint_policy.h"

#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace passl::test {
namespace {

constexpr CheckpointPolicy::StepState kSavable{.is_committed = true, .is_synchronized = true};
constexpr double kLongUnsaved = CheckpointPolicy::kLongestUnsavedSeconds + 1;

/// Returns the steps from 1 to `last` at which a save is due, if no time passes.
std::vector<int64_t> due_steps(const CheckpointPolicy& policy, int64_t last) {
  std::vector<int64_t> steps;
  for (int64_t step = 1; step <= last; ++step) {
    if (policy.is_due(step, 0)) steps.push_back(step);
  }
  return steps;
}

TEST(CheckpointPolicy, SavesAfterEachEpochByDefault) {
  const CheckpointPolicy policy({.steps_per_epoch = 4, .end_step = 14});
  EXPECT_THAT(due_steps(policy, 14), testing::ElementsAre(4, 8, 12));
}

TEST(CheckpointPolicy, SavesWithinALongEpochByDefault) {
  const CheckpointPolicy policy({.steps_per_epoch = 1000, .end_step = 2000});
  EXPECT_FALSE(policy.is_due(7, 29 * 60));
  EXPECT_TRUE(policy.is_due(7, 31 * 60));
}

TEST(CheckpointPolicy, AnIntervalReplacesBothTheEpochsAndTheClock) {
  const CheckpointPolicy policy({.interval = 5, .steps_per_epoch = 4, .end_step = 14});
  EXPECT_THAT(due_steps(policy, 14), testing::ElementsAre(5, 10));
  EXPECT_FALSE(policy.is_due(7, kLongUnsaved));
}

TEST(CheckpointPolicy, LeavesTheLastStepToTheEndOfTheRun) {
  CheckpointPolicy policy({.steps_per_epoch = 4, .end_step = 8});
  EXPECT_FALSE(policy.is_due(8, kLongUnsaved));
  policy.save_or_postpone({});
  EXPECT_TRUE(policy.is_due(7, 0));
  EXPECT_FALSE(policy.is_due(8, 0));
}

TEST(CheckpointPolicy, ASaveThatIsMadeLeavesTheScheduleAlone) {
  CheckpointPolicy policy({.interval = 3, .end_step = 10});
  EXPECT_TRUE(policy.save_or_postpone(kSavable));
  EXPECT_THAT(due_steps(policy, 10), testing::ElementsAre(3, 6, 9));
}

TEST(CheckpointPolicy, APostponedSaveIsDueUntilItIsMade) {
  constexpr CheckpointPolicy::StepState kSkipped{.is_committed = false, .is_synchronized = true};
  constexpr CheckpointPolicy::StepState kOvertaken{.is_committed = true, .is_synchronized = false};
  for (const CheckpointPolicy::StepState& unsavable : {kSkipped, kOvertaken}) {
    CheckpointPolicy policy({.interval = 10, .end_step = 100});
    EXPECT_FALSE(policy.save_or_postpone(unsavable));
    EXPECT_TRUE(policy.is_due(11, 0));
    EXPECT_FALSE(policy.save_or_postpone(unsavable));
    EXPECT_TRUE(policy.is_due(12, 0));
    EXPECT_TRUE(policy.save_or_postpone(kSavable));
    EXPECT_THAT(due_steps(policy, 25), testing::ElementsAre(10, 20));
  }
}

}  // namespace
}  // namespace passl::test
