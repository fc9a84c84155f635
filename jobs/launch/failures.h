#pragma once

#include "core/distributed/process_group.h"
#include "core/support/error.h"

/// How a job of several ranks fails without leaving some of them waiting for the others.
namespace passl {

/// A failure that every rank finds at the same step, such as divergence.
class SharedFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `action`, and lets an InputError or a SharedFailure pass, since all ranks throw those
/// together. Any other exception may be this rank's alone, so it ends the whole job at once.
/// Otherwise a destructor could wait for ranks that are themselves waiting for this one.
template <class Action>
void or_abandon(ProcessGroup& process_group, const Action& action) {
  try {
    action();
  } catch (const InputError&) {
    throw;
  } catch (const SharedFailure&) {
    throw;
  } catch (const std::exception& error) {
    process_group.abandon(error.what());
    throw;
  }
}

/// Refuses the job unless every rank gives the same `own`, which must read well after "rank 1 has".
/// All ranks must call it.
inline void require_same_on_all_ranks(ProcessGroup& process_group, const std::string& own,
                                      std::string_view remedy) {
  const std::vector<std::string> all =
      process_group.all_gather(own, "the comparison of the ranks' inputs");
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank] != all[0])
      reject("rank {} has {}, but rank 0 has {}. {}", rank, all[rank], all[0], remedy);
  }
}

}  // namespace passl
