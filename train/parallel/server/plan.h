#pragma once

#include "train/optimizer/optimizer.h"

namespace passl {

/// What a parameter server's shards and clients must all agree on.
struct ServerPlan {
  struct Parameter {
    std::string name;
    int64_t elements = 0;
    int64_t unit_row = 0;  // if its rows are kept at unit length, their length
    bool is_norm = false;  // batch-norm's, which an optimiser may exempt
  };

  /// The part of a parameter that one server holds. Offsets and lengths are in bytes.
  struct Block {
    size_t in_model;  // where the parameters lie in their order, each aligned
    size_t in_shard;  // where that server's blocks do
    size_t bytes;
  };

  std::vector<Parameter> parameters;
  DType dtype = DType::f32;
  Optimizer optimizer{};
  Schedule rate{};
  int servers = 1;
  int clients = 1;
  /// If not, an update waits for every client, and takes the sum of their gradients.
  bool is_asynchronous = false;
  /// A gradient is dropped if more updates than this have come since the weights that it is for.
  int64_t max_staleness = 4;
  /// No update is made beyond this many.
  int64_t end_step = INT64_MAX;
  /// Whether each client is told of every update, and not only of its own.
  bool tells_all = false;
  /// Whether an update's rate is divided by 1 + its staleness.
  bool damps_staleness = false;

  /// Late gradients make momentum swing. This has the rate fall with their age (Zhang et al., 2016)
  /// and takes Nesterov's form, which gives a gradient at once the step that it has missed.
  void damp_staleness();
  size_t model_bytes() const;
  /// One for each parameter, of which many are empty. A large parameter is shared evenly among all
  /// servers, and a small one goes whole to the server that has least.
  std::vector<Block> blocks_of(int server) const;
  /// The weights, their velocity and, for AdamW, their second moments.
  size_t state_parts() const { return optimizer.rule == op::SegmentUpdate::adamw ? 3 : 2; }
  /// On a MessageQueue, the clients come first, and then an owner who fills the server but never
  /// pushes.
  int owner() const { return clients; }
  int party_of(int server) const { return clients + 1 + server; }
};

/// One update of the weights.
struct Applied {
  int64_t step = 0;  // the updates so far, this one included
  double loss = 0;
  double gradient_norm = 0;
  double rate = 0;
  int64_t staleness = 0;
  int64_t dropped = 0;     // gradients, so far
  bool committed = false;  // if not, something was not finite, and only the clock moved
};

/// What a client asks of the first server, which passes it on to the others. So all see one order.
struct ServerRequest {
  enum Kind : uint8_t { push, pull, assign, finish };

  Kind kind = pull;
  int client = 0;
  size_t parts = 0;   // of the state: how many to send back, or for `assign`, to take
  int64_t clock = 0;  // of the weights that a gradient is for, or that are assigned
  double loss = 0;
  bool is_finite = true;  // all but the gradient
};

struct ServerReply {
  int64_t clock = 0;
  int64_t dropped = 0;
  size_t news = 0;  // Applied records that follow
  bool was_applied = false;
};

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace passl
