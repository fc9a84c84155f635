// Runs each fuzz target briefly, under AddressSanitizer and UndefinedBehaviorSanitizer.
#include <filesystem>

#include <gtest/gtest.h>

#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/fuzz/targets.h"

namespace passl::test {
namespace {

TEST(Parsers, AcceptTheirSeedsAndSurviveDamageToThem) {
  for (const FuzzTarget& target : fuzz_targets()) {
    Random random = Random(0).at(target.name);
    int refused = 0;
    for (const std::string& seed : target.seeds) {
      EXPECT_NO_THROW(target.parse(seed)) << target.name;
      for (int trial = 0; trial < 100; ++trial) {
        std::string damaged = seed;
        for (int64_t left = random.below(3); left >= 0; --left)
          damaged[random.below(std::ssize(seed))] = static_cast<char>(random.below(256));
        if (random.chance(0.2)) damaged.resize(random.below(std::ssize(seed)));
        refused += target.accepts(damaged) ? 0 : 1;
      }
    }
    EXPECT_GT(refused, 0) << target.name;
  }
}

TEST(Parsers, SurviveWhatTheFuzzersHaveFound) {
  int tried = 0;
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const auto& file :
         std::filesystem::directory_iterator(PASSL_SOURCE_DIR "/tests/fuzz/found")) {
      if (!file.path().filename().string().starts_with(target.name)) continue;
      EXPECT_NO_THROW(target.accepts(read_file(file))) << file;
      ++tried;
    }
  }
  EXPECT_GT(tried, 0);
}

}  // namespace
}  // namespace passl::test
