// The messages between parameter servers and their clients. They cross a MessageQueue as raw bytes,
// so all must be trivially copyable.
//
// A client sends a ServerRequest to the first server, and then any gradient or state to each
// server. It receives a ServerReply and its AppliedUpdate records from the first server, and then
// any state that it asked for from each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace passl {

/// The first server forwards each request to the others, so that all serve them in one order.
struct ServerRequest {
  enum Kind : uint8_t { push, pull, assign, finish };

  Kind kind = pull;
  int client = 0;
  /// How many parts of the state the client wants back or, with `assign`, sends.
  size_t parts = 0;
  /// How many updates lie behind the weights that the gradient is for, or that are assigned.
  int64_t clock = 0;
  double loss = 0;
  /// Whether the client's loss and batch statistics are finite. The servers check the gradient.
  bool is_finite = true;
};

struct ServerReply {
  int64_t clock = 0;         // the number of updates so far
  int64_t dropped = 0;       // the number of gradients that were dropped as stale so far
  size_t update_count = 0;   // the number of AppliedUpdate records that follow
  bool was_applied = false;  // whether the pushed gradient made an update
};

/// The record of one update of the weights.
struct AppliedUpdate {
  int64_t step = 0;  // the number of updates so far, this one included
  double loss = 0;
  double gradient_norm = 0;
  double rate = 0;
  int64_t staleness = 0;   // the number of updates that the gradient had missed
  int64_t dropped = 0;     // the number of gradients that were dropped as stale so far
  bool committed = false;  // if not, some value was not finite, and only the clock advanced
};

template <class T>
std::span<std::byte> bytes_of(T& message) {
  return std::as_writable_bytes(std::span(&message, 1));
}

}  // namespace passl
