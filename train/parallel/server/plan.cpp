#include "train/parallel/server/plan.h"

#include <algorithm>
#include <set>

#include "core/support/even_split.h"

namespace passl {

void ServerPlan::damp_staleness() {
  damps_staleness = true;
  optimizer.nesterov = optimizer.rule != OptimizerRule::adamw;
}

size_t ServerPlan::model_bytes() const {
  size_t bytes = 0;
  for (const Parameter& parameter : parameters)
    bytes += aligned(parameter.elements * size_of(dtype));
  return bytes;
}

std::vector<ServerPlan::Chunk> ServerPlan::chunks_of(int server) const {
  constexpr int64_t kMinChunkElements = 256;
  std::vector<Chunk> chunks;
  std::vector<size_t> held(servers);
  size_t start = 0;
  for (const Parameter& parameter : parameters) {
    const int64_t row = std::max<int64_t>(1, parameter.unit_row_length);
    // A row that is kept at unit length must lie on one server.
    const EvenSplit rows{parameter.elements / row, servers};
    const bool is_divided = parameter.elements >= kMinChunkElements * servers;
    const auto emptiest = std::ranges::min_element(held) - held.begin();
    // Returns the byte of this parameter at which a server's chunk begins.
    const auto edge = [&](int holder) -> size_t {
      const int64_t whole = holder > emptiest ? parameter.elements / row : 0;
      return (is_divided ? rows.begin(holder) : whole) * row * size_of(dtype);
    };
    chunks.push_back({start + edge(server), held[server], edge(server + 1) - edge(server)});
    for (int holder = 0; holder < servers; ++holder)
      held[holder] += aligned(edge(holder + 1) - edge(holder));
    start += aligned(edge(servers));
  }
  return chunks;
}

std::vector<ServerPlan::Parameter> parameters_from_names(const std::vector<std::string>& names,
                                                         const std::vector<int64_t>& sizes) {
  const std::set<std::string> known(names.begin(), names.end());
  const auto kind_of = [&](const std::string& name) {
    const bool is_bias = name.ends_with(".bias");
    if (known.contains(name.substr(0, name.rfind('.')) + ".running_mean"))
      return is_bias ? VariableKind::norm_shift : VariableKind::norm_scale;
    return is_bias ? VariableKind::bias : VariableKind::other;
  };
  std::vector<ServerPlan::Parameter> parameters;
  parameters.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i)
    parameters.push_back({.name = names[i], .elements = sizes.at(i), .kind = kind_of(names[i])});
  return parameters;
}

}  // namespace passl
