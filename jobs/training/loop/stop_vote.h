#pragma once

#include "core/distributed/process_group.h"

/// How the ranks agree, at every step, on whether to save or to stop. They need to agree because a
/// signal may reach only one rank, and because their clocks differ.
namespace passl {

/// What one rank asks for after a step. In the result of a vote, a flag is set if any rank set it.
struct Ballot {
  bool stops = false;
  bool saves = false;
  /// The rank has met unreadable images that the others do not know of. The flag travels with the
  /// vote so that an ordinary step needs only one exchange between the hosts.
  bool has_unreadable_images = false;
};

/// Holds the votes, and remembers the result of the latest. On a GPU, that vote may belong to the
/// step after the one whose result is being handled.
class StopVote {
 public:
  explicit StopVote(ProcessGroup& process_group) : process_group_(process_group) {}

  /// Combines every rank's ballot. All ranks must call it.
  Ballot hold(const Ballot& own);
  /// Turns the latest result into a stop, for a reason that all ranks have found alike.
  void force_stop() { agreed_.stops = true; }

  bool stops() const { return agreed_.stops; }
  /// Whether to save and then continue. A stop overrules this, since the end of a run saves anyway.
  bool saves() const { return agreed_.saves && !agreed_.stops; }

 private:
  ProcessGroup& process_group_;
  Ballot agreed_;
};

}  // namespace passl
