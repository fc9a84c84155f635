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

Unreadable::Unreadable()
    : own_([this](const std::string& name, const std::string& reason) {
        const std::lock_guard lock(mutex_);
        news_.append(name).append(1, '\0').append(reason).append(1, '\0');
      }) {}

bool Unreadable::has_news() const {
  const std::lock_guard lock(mutex_);
  return !news_.empty();
}

void Unreadable::share(ProcessGroup& process_group) {
  std::unique_lock lock(mutex_);
  const std::string own = std::exchange(news_, "");
  lock.unlock();
  for (const std::string& news : process_group.all_gather(own, "the list of unreadable images")) {
    for (std::string_view rest = news; !rest.empty();) {
      const std::string_view name = take_field(rest);
      const std::string_view reason = take_field(rest);
      if (known_.emplace(name).second && process_group.rank() == 0) warn_of_replacing(name, reason);
    }
  }
}

}  // namespace passl
