#include "jobs/training/unreadable.h"

#include <utility>

#include <fmt/core.h>

#include "data/index/index_cache.h"
#include "jobs/output/console.h"

namespace passl {

void warn_of_replacing(std::string_view name, std::string_view reason) {
  console::say_on_any_rank(
      fmt::format("warning: replacing {} with another image: {}", name, reason));
}

UnreadableImages::UnreadableImages()
    : own_([this](const std::string& name, const std::string& reason) {
        const std::lock_guard lock(mutex_);
        unshared_.append(name).append(1, '\0').append(reason).append(1, '\0');
      }) {}

bool UnreadableImages::has_unshared() const {
  const std::lock_guard lock(mutex_);
  return !unshared_.empty();
}

void UnreadableImages::share(ProcessGroup& process_group) {
  std::unique_lock lock(mutex_);
  const std::string own = std::exchange(unshared_, "");
  lock.unlock();
  for (const std::string& message :
       process_group.all_gather(own, "the list of unreadable images")) {
    for (std::string_view rest = message; !rest.empty();) {
      const std::string_view name = take_field(rest);
      const std::string_view reason = take_field(rest);
      if (shared_.emplace(name).second && process_group.is_rank_zero())
        warn_of_replacing(name, reason);
    }
  }
}

}  // namespace passl
