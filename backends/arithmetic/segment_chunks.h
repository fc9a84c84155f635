#pragma once

// Turns the attributes of op::SegmentUpdate into the plain tables that the CPU and CUDA kernels
// work from.

#include <algorithm>
#include <vector>

#include "backends/arithmetic/updates.h"
#include "core/operations/updates.h"
#include "core/runtime/backend.h"

namespace passl {

/// Cuts the segments of a flat buffer into chunks of at most `length` elements. Each chunk is one
/// task, or one CUDA block.
struct SegmentChunks {
  struct Chunk {
    int64_t begin;
    int64_t end;
    arithmetic::SegmentRule segment;
  };

  SegmentChunks(const std::vector<op::Segment>& segments, int64_t length) {
    int64_t begin = 0;
    for (int64_t index = 0; index < std::ssize(segments); ++index) {
      const auto& [end, is_adapted, rate, decay, waits] = segments[index];
      const arithmetic::SegmentRule rule{.index = index,
                                         .is_adapted = is_adapted,
                                         .waits = waits,
                                         .rate_factor = static_cast<float>(rate.factor),
                                         .rate_offset = static_cast<float>(rate.offset),
                                         .decay_factor = static_cast<float>(decay.factor),
                                         .decay_offset = static_cast<float>(decay.offset)};
      for (; begin < end; begin = chunks.back().end) {
        chunks.push_back({begin, std::min(begin + length, end), rule});
      }
      firsts.push_back(std::ssize(chunks));
    }
  }

  std::vector<Chunk> chunks;
  std::vector<int64_t> firsts{0};  // each segment's first chunk, then the number of chunks
};

inline arithmetic::UpdateRule rule_of(const op::SegmentUpdate& op, const Arguments& args) {
  using Slot = op::SegmentUpdate;
  return {.rule = op.rule,
          .nesterov = op.nesterov,
          .momentum = static_cast<float>(op.momentum),
          .first_share = static_cast<float>(1 - op.momentum),
          .second_share = static_cast<float>(1 - op.second_momentum),
          .trust = static_cast<float>(op.trust),
          .epsilon = static_cast<float>(op.epsilon),
          .inputs = {.gradient_scale = args.in<float>(Slot::gradient_scale),
                     .rate = args.in<float>(Slot::rate),
                     .decay = args.in<float>(Slot::decay),
                     .products = args.in<float>(Slot::products),
                     .first_correction = args.in<float>(Slot::first_correction),
                     .second_correction = args.in<float>(Slot::second_correction),
                     .waiting_share = args.in<float>(Slot::waiting_share)}};
}

}  // namespace passl
