// GoogleTest passes when a filter selects no test, so a renamed test would silently drop out of the
// ctest entries that select it by name. Linking this file makes such a filter an error.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include <fnmatch.h>
#include <gtest/gtest.h>

namespace {

bool matches_a_test(const std::string& pattern, const testing::UnitTest& tests) {
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const std::string name = std::string(suite.name()) + "." + suite.GetTestInfo(j)->name();
      if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
    }
  }
  return false;
}

class StrictFilter : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& tests) override {
    std::string filter = testing::GTEST_FLAG(filter);
    std::ranges::replace(filter, '-', ':');  // the patterns to leave out must match too
    std::istringstream patterns(filter);
    for (std::string pattern; std::getline(patterns, pattern, ':');) {
      if (pattern.empty() || matches_a_test(pattern, tests)) continue;
      std::cerr << "No test matches the filter's pattern " << pattern << ".\n";
      std::_Exit(EXIT_FAILURE);
    }
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest registers its tests so too.
[[maybe_unused]] const bool kIsInstalled = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new StrictFilter);
  return true;
}();

}  // namespace
