#pragma once

#include <algorithm>
#include <vector>

#include "backends/arithmetic.h"
#include "core/runtime/backend.h"
#include "core/operations/updates.h"

namespace passl {

/// A flat buffer's segments, cut into tasks of at most `length` elements.
struct SegmentChunks {
  struct Chunk {
    int64_t begin;
    int64_t end;
    arithmetic::SegmentRule segment;
  };

  SegmentChunks(const std::vector<op::Segment>& segments, int64_t length) {
    int64_t begin = 0;
    for (int64_t index = 0; index < std::ssize(segments); ++index) {
      const auto& [end, is_adapted, rate, decay] = segments[index];
      const arithmetic::SegmentRule rule{index,
                                         is_adapted,
                                         static_cast<float>(rate.factor),
                                         static_cast<float>(rate.offset),
                                         static_cast<float>(decay.factor),
                                         static_cast<float>(decay.offset)};
      for (; begin < end; begin = chunks.back().end) {
        chunks.push_back({begin, std::min(begin + length, end), rule});
      }
      firsts.push_back(std::ssize(chunks));
    }
  }

  std::vector<Chunk> chunks;
  std::vector<int64_t> firsts{0};  // each segment's first chunk, and then their number
};

inline arithmetic::UpdateRule rule_of(const op::SegmentUpdate& op, const Arguments& args) {
  using Slot = op::SegmentUpdate;
  return {op.rule,
          op.nesterov,
          static_cast<float>(op.momentum),
          static_cast<float>(1 - op.momentum),
          static_cast<float>(1 - op.second_momentum),
          static_cast<float>(op.trust),
          static_cast<float>(op.epsilon),
          args.in<float>(Slot::gradient_scale),
          args.in<float>(Slot::rate),
          args.in<float>(Slot::decay),
          args.in<float>(Slot::products),
          args.in<float>(Slot::first_correction),
          args.in<float>(Slot::second_correction)};
}

}  // namespace passl
