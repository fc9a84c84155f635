#include "train/snapshot.h"

#include <algorithm>
#include <cstdlib>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

/// A back end that offers the host's memory to a Store, and has no kernels.
class PlainMemory final : public Backend {
 public:
  std::string description() const override { return "the host's memory"; }
  size_t memory_limit() const override { return SIZE_MAX; }
  Buffer allocate(size_t bytes) override {
    Buffer buffer(static_cast<std::byte*>(std::calloc(bytes + 1, 1)),
                  [](std::byte* memory) { std::free(memory); });
    if (!buffer) fail("out of memory: cannot allocate {}", format_bytes(bytes));
    return buffer;
  }
  void upload(std::byte* device, std::span<const std::byte> host) override {
    std::ranges::copy(host, device);
  }
  void download(std::span<std::byte> host, const std::byte* device) override {
    std::copy_n(device, host.size(), host.begin());
  }
  Kernel prepare(const Operation& /*operation*/) override { fail("a snapshot computes nothing"); }
};

/// Copies each variable of the state from the stage that holds it. `buffer_for` is called once for
/// each, in order, and returns the memory to copy it to.
template <class BufferFor>
void collect_state(const Store& source, ProcessGroup* stages, const BufferFor& buffer_for) {
  constexpr const char* kPurpose = "the collecting of the stages' state";
  std::vector<const Variable*> state = source.variables().global();
  std::erase_if(state, [](const Variable* variable) { return !is_state(variable->region); });
  std::string own;  // a character for each variable, which says whether this stage holds it
  for (const Variable* variable : state) own += is_held(*variable) ? '1' : '0';
  const auto held = stages != nullptr ? stages->all_gather(own, kPurpose) : std::vector{own};
  for (size_t i = 0; i < state.size(); ++i) {
    const std::span<std::byte> bytes = buffer_for(*state[i]);
    if (is_held(*state[i])) source.read_bytes(*state[i], bytes);
    const auto holder =
        std::ranges::find(held, '1', [=](const std::string& all) { return all[i]; });
    if (stages != nullptr)
      stages->broadcast(bytes, static_cast<int>(holder - held.begin()), kPurpose);
  }
}

}  // namespace

Snapshot::Snapshot(const Store& source, ProcessGroup* stages)
    : memory_(std::make_unique<PlainMemory>()) {
  for (const Variable* variable : source.variables().global()) {
    if (is_state(variable->region))
      variables_.declare(variable->name, variable->type, variable->region, variable->kind);
  }
  store_ = std::make_unique<Store>(*memory_, variables_);
  auto next = variables_.all().begin();
  collect_state(source, stages, [&](const Variable& /*original*/) {
    const Variable& copy = *next++;
    return std::span(store_->address({copy.region, copy.offset}), copy.type.bytes());
  });
}

void Snapshot::contribute(const Store& source, ProcessGroup& stages) {
  std::vector<std::byte> bytes;
  collect_state(source, &stages, [&](const Variable& variable) {
    bytes.resize(variable.type.bytes());
    return std::span(bytes);
  });
}

}  // namespace passl
