#include "jobs/training/loop/stop_vote.h"

#include <cstring>

namespace passl {

Ballot StopVote::hold(const Ballot& own) {
  const std::vector<std::byte> bytes = process_group_.all_gather_bytes(
      std::as_bytes(std::span(&own, 1)), "the agreement on whether to stop");
  std::vector<Ballot> ballots(process_group_.size());
  std::memcpy(ballots.data(), bytes.data(), bytes.size());
  agreed_ = {};
  for (const Ballot& ballot : ballots) {
    agreed_.stops |= ballot.stops;
    agreed_.saves |= ballot.saves;
    agreed_.has_unreadable_images |= ballot.has_unreadable_images;
  }
  return agreed_;
}

}  // namespace passl
