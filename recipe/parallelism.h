#pragma once

#include <optional>

#include "core/settings/options.h"
#include "models/backbone.h"
#include "train/parallel/pipeline/stages.h"

namespace passl {

/// What a recipe's `parallel` section asks for beyond the sharing out of images (docs/scaling.md).
struct Parallelism {
  int stages = 1;
  std::vector<int> cuts{};  // none: balanced by cost
  StageSchedule schedule = StageSchedule::one_forward_one_backward;
  int replicas = 0;  // of the pipeline; 0 for as many as there are ranks for

  int servers = 0;  // none without a parameter server
  bool servers_have_ranks = false;
  bool is_asynchronous = false;
  std::optional<int64_t> max_staleness{};  // none: fitted to the trainers
  bool damps_staleness = false;
};

Parallelism read_parallelism(Options& parallel, const Backbone& backbone,
                             const std::string& method);

}  // namespace passl
