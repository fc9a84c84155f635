// Tests the content of a run's report. It is tests/outside that opens the pages in a browser, and
// the events in TensorBoard.

#include "core/support/files.h"
#include "jobs/report/history.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

using Report = CommandTest;

TEST_F(Report, ChangesNoResultAndCostsNoRun) {
  ASSERT_EQ(run(training("without") + Words{"max_steps=8", "report=false"}).status, 0);
  EXPECT_FALSE(is_there(scratch / "without/report.html"));
  scratch.write("blocked/report.html", "mine");
  const Exit exit = run(training("blocked") + Words{"max_steps=8"});
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.err, mentions("the report is incomplete"));
  EXPECT_EQ(content("blocked/report.html"), "mine");
  EXPECT_TRUE(content("blocked/last.safetensors") == content("without/last.safetensors"));
}

TEST_F(Report, SaysThatARunHasFailed) {
  EXPECT_EQ(run(training("run") + Words{"optimizer.lr=1e38"}).status, 1);
  EXPECT_THAT(content("run/report.html"), mentions("<p>failed"));
}

TEST(History, StaysSmallAndKeepsItsTotalsAndShape) {
  History history;
  for (int step = 1; step <= 100'001; ++step) history.add({{"step", step}, {"twice", 2.0 * step}});
  const std::vector<html::Point> curve = history.curve("twice");
  EXPECT_THAT(curve.size(), testing::AllOf(testing::Ge(200), testing::Le(400)));
  for (const html::Point& point : curve) ASSERT_EQ(point.y, 2 * point.x);
  EXPECT_EQ(history.total("twice"), 100'001.0 * 100'002);
}

}  // namespace
}  // namespace passl::test
