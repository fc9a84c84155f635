#include "core/support/interruption.h"

#include <memory>
#include <utility>

namespace passl {
namespace {

thread_local const Interruption* newest = nullptr;

}  // namespace

Interruption::Interruption(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(newest, this)) {}

Interruption::~Interruption() { newest = outer_; }

void Interruption::check() {
  if (newest == nullptr) return;
  const std::unique_ptr<const Interruption, void (*)(const Interruption*)> asked(
      std::exchange(newest, newest->outer_), [](const Interruption* own) { newest = own; });
  asked->poll_();
}

}  // namespace passl
