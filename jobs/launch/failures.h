#pragma once

#include "core/distributed/process_group.h"
#include "core/support/error.h"

namespace passl {

/// A failure that every rank finds at the same step.
class SharedFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// All ranks raise an InputError or SharedFailure together. Any other failure may be one rank's
/// alone, and must end the job before a destructor waits for ranks that are waiting for this one.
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

/// `own` completes "rank 1 has ...". All ranks must call it.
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
