#pragma once

#include <optional>

#include "core/settings/options.h"
#include "models/backbone.h"
#include "train/settings.h"

/// Reads the keys of a recipe's `parallel` section that ask for a pipeline, tensor ranks or a
/// parameter server. docs/scaling.md describes them.
namespace passl {

/// The defaults describe plain data parallelism.
struct Parallelism {
  int stages = 1;
  /// The first block of each stage after the first, as an index into Backbone::block_names. If
  /// there are none, the stages are balanced by cost.
  std::vector<int> cuts{};
  StageSchedule schedule = StageSchedule::one_forward_one_backward;
  int replicas = 0;  // the copies of the pipeline; 0 means as many as the ranks allow

  int tensor_ranks = 1;

  int servers = 0;                  // 0 without a parameter server
  bool servers_have_ranks = false;  // whether the servers run on ranks that do not train
  bool is_asynchronous = false;
  std::optional<int64_t> max_staleness{};  // if empty, it is fitted to the number of trainers
  bool damps_staleness = false;
};

Parallelism read_parallelism(Options& parallel, const Backbone& backbone,
                             const std::string& method);

}  // namespace passl
