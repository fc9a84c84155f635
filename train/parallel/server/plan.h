// What parameter servers and their clients must agree on before they start: the model, the
// optimiser, and which server holds which bytes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "train/optimizer/optimizer.h"

namespace passl {

struct ServerPlan {
  struct Parameter {
    std::string name{};
    int64_t elements = 0;
    /// If the parameter's rows are kept at unit length, this is the number of elements in a row.
    int64_t unit_row_length = 0;
    VariableKind kind = VariableKind::other;
  };

  /// The part of a parameter that one server holds. All three numbers are in bytes.
  struct Chunk {
    size_t model_offset;  // in a client's flat buffer, where each parameter is aligned
    size_t shard_offset;  // in the server's flat buffer, where each chunk is aligned
    size_t bytes;
  };

  std::vector<Parameter> parameters{};
  DType dtype = DType::f32;
  Optimizer optimizer{};
  Schedule rate{};
  int servers = 1;
  int clients = 1;
  /// If this is true, each gradient makes an update of its own. Otherwise an update waits for every
  /// client, and takes the sum of their gradients.
  bool is_asynchronous = false;
  /// A gradient is dropped if the weights that it was computed from are more updates old than this.
  int64_t max_staleness = 4;
  /// The servers make no more than this many updates.
  int64_t end_step = INT64_MAX;
  /// Whether each client is told of every update, and not only of its own.
  bool broadcasts_updates = false;
  /// Whether an update's rate is divided by 1 + its staleness.
  bool damps_staleness = false;

  /// Stale gradients make momentum oscillate. This makes the rate fall with their age (Zhang et
  /// al., 2016). It also turns on Nesterov's form, except for AdamW, which at once gives a gradient
  /// the momentum step that it has missed.
  void damp_staleness();
  /// The size of a client's flat buffer of weights or gradients.
  size_t model_bytes() const;
  /// Returns a server's chunk of each parameter; many are empty. A large parameter is divided
  /// evenly among all servers, and a small one goes whole to the server that holds least so far.
  std::vector<Chunk> chunks_of(int server) const;
  /// The number of flat buffers in the state: the weights, their velocity and, for AdamW, their
  /// second moments.
  size_t state_parts() const { return optimizer.rule == OptimizerRule::adamw ? 3 : 2; }

  // The endpoints of the MessageQueue are the clients first, then one owner, and then the servers.

  /// The endpoint of a client that may load the initial weights, and sends no gradients.
  int owner() const { return clients; }
  int endpoint_of(int server) const { return clients + 1 + server; }
};

/// Describes the parameters of a model that was not traced here, of which only names and sizes are
/// known. Their kinds follow PyTorch's naming: LAYER.bias is a bias, and a layer is a norm if
/// LAYER.running_mean is among the names.
std::vector<ServerPlan::Parameter> parameters_from_names(const std::vector<std::string>& names,
                                                         const std::vector<int64_t>& sizes);

}  // namespace passl
