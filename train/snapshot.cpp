#include "train/snapshot.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>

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

constexpr const char* kCollectingPurpose = "the collecting of the ranks' state";

/// What one rank holds of a variable: some bytes of one of its parts.
struct Piece {
  size_t part = 0;
  ByteRange range{};

  auto operator<=>(const Piece&) const = default;
};

/// Fills `whole` with a variable of which rank r holds `pieces[r]`.
void collect_variable(const Store& source, const Variable& variable, std::span<const Piece> pieces,
                      ProcessGroup& holders, std::span<std::byte> whole) {
  std::vector<std::byte> parts(variable.split ? whole.size() : 0);
  const std::span<std::byte> by_part = variable.split ? parts : whole;
  std::set<Piece> collected;
  for (int rank = 0; rank < holders.size(); ++rank) {
    const Piece& piece = pieces[rank];
    if (piece.range.size() == 0 || !collected.insert(piece).second) continue;
    const std::span<std::byte> bytes = by_part.subspan(
        piece.part * (whole.size() / variable.split.parts) + piece.range.first, piece.range.size());
    if (piece == pieces[holders.rank()])
      std::ranges::copy(source.read_held(variable), bytes.begin());
    if (std::ranges::count(pieces, piece) < holders.size())
      holders.broadcast(bytes, rank, kCollectingPurpose);
  }
  if (variable.split) variable.split.join(variable.type, parts, whole);
}

/// Copies each variable of the state from the ranks that hold it. `buffer_for` is called once for
/// each, in order, and returns the memory to copy it to.
template <class BufferFor>
void collect_state(const Store& source, ProcessGroup& holders, const BufferFor& buffer_for) {
  std::vector<const Variable*> state = source.variables().global();
  std::erase_if(state, [](const Variable* variable) { return !is_state(variable->region); });
  std::vector<Piece> own;
  own.reserve(state.size());
  for (const Variable* variable : state)
    own.push_back(
        {static_cast<size_t>(variable->split.own), source.variables().held_range(*variable)});
  const std::vector<std::byte> all =
      holders.all_gather_bytes(std::as_bytes(std::span(own)), kCollectingPurpose);

  std::vector<Piece> pieces(holders.size());
  for (size_t i = 0; i < state.size(); ++i) {
    for (size_t rank = 0; rank < pieces.size(); ++rank)
      std::memcpy(&pieces[rank], &all[(rank * state.size() + i) * sizeof(Piece)], sizeof(Piece));
    collect_variable(source, *state[i], pieces, holders, buffer_for(*state[i]));
  }
}

}  // namespace

Snapshot::Snapshot(const Store& source, ProcessGroup* holders)
    : memory_(std::make_unique<PlainMemory>()) {
  for (const Variable* variable : source.variables().global()) {
    if (is_state(variable->region))
      variables_.declare(variable->name, variable->type, variable->region, variable->kind);
  }
  store_ = std::make_unique<Store>(*memory_, variables_);
  auto next = variables_.all().begin();
  ProcessGroup alone;
  collect_state(source, holders != nullptr ? *holders : alone, [&](const Variable& /*original*/) {
    const Variable& copy = *next++;
    return std::span(store_->address({copy.region, copy.offset}), copy.type.bytes());
  });
}

void Snapshot::contribute(const Store& source, ProcessGroup& holders) {
  std::vector<std::byte> bytes;
  collect_state(source, holders, [&](const Variable& variable) {
    bytes.resize(variable.type.bytes());
    return std::span(bytes);
  });
}

}  // namespace passl
