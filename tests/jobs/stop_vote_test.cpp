#include "jobs/training/loop/stop_vote.h"

#include <gtest/gtest.h>

namespace passl::test {
namespace {

/// Plays rank 0 of two. The other rank casts `other` in every vote.
class TwoVoters final : public ProcessGroup {
 public:
  TwoVoters() { place_.size = 2; }

  std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                          std::string_view /*purpose*/) override {
    std::vector<std::byte> all(own.begin(), own.end());
    for (const std::byte byte : std::as_bytes(std::span(&other, 1))) all.push_back(byte);
    return all;
  }

  Ballot other;
};

TEST(StopVote, OneRankIsEnoughForEachFlag) {
  TwoVoters ranks;
  StopVote vote(ranks);
  ranks.other = {.has_unreadable_images = true};
  EXPECT_TRUE(vote.hold({.saves = true}).has_unreadable_images);
  EXPECT_TRUE(vote.saves());
  EXPECT_FALSE(vote.stops());

  ranks.other = {};
  EXPECT_FALSE(vote.hold({}).has_unreadable_images);
  EXPECT_FALSE(vote.saves());
}

TEST(StopVote, AStopOverrulesASave) {
  TwoVoters ranks;
  StopVote vote(ranks);
  vote.hold({.saves = true});
  vote.force_stop();
  EXPECT_TRUE(vote.stops());
  EXPECT_FALSE(vote.saves());

  ranks.other = {.stops = true};
  vote.hold({.saves = true});
  EXPECT_TRUE(vote.stops());
  EXPECT_FALSE(vote.saves());
}

}  // namespace
}  // namespace passl::test
