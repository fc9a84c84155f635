#pragma once

#include <algorithm>
#include <cstring>

#include "core/distributed/process_group.h"
#include "eval/numerics/matrix.h"

/// Putting together what the ranks of an evaluation have found. All ranks must call these.
namespace passl {

constexpr const char* kEvaluation = "the evaluation";

inline ProcessGroup& single_process() {
  static ProcessGroup alone;
  return alone;
}

/// Every rank's items, in the order of the ranks.
template <class T>
std::vector<T> joined(ProcessGroup& process_group, const std::vector<T>& own) {
  if (process_group.size() == 1) return own;
  std::vector<T> all;
  for (const std::string& part : process_group.all_gather(
           std::string(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T)),
           kEvaluation)) {
    all.resize(all.size() + part.size() / sizeof(T));
    std::ranges::copy(part, reinterpret_cast<char*>(all.data() + all.size()) - part.size());
  }
  return all;
}

inline LabelledFeatures joined(ProcessGroup& process_group, const LabelledFeatures& own) {
  return {{own.features.columns, joined(process_group, own.features.values)},
          joined(process_group, own.labels)};
}

/// Leaves every rank the very same sums, so that all take the same decisions from them.
template <class T>
void sum_over(ProcessGroup& process_group, std::span<T> values) {
  if (process_group.size() == 1) return;
  constexpr size_t kSlice = size_t{1} << 16U;
  for (size_t first = 0; first < values.size(); first += kSlice) {
    const std::span<T> slice = values.subspan(first, std::min(kSlice, values.size() - first));
    const std::vector<std::byte> all =
        process_group.all_gather_bytes(std::as_bytes(slice), kEvaluation);
    std::ranges::fill(slice, 0);
    for (size_t start = 0; start < all.size(); start += slice.size_bytes()) {
      for (size_t i = 0; i < slice.size(); ++i) {
        T term{};
        std::memcpy(&term, &all[start + i * sizeof term], sizeof term);
        slice[i] += term;
      }
    }
  }
}

}  // namespace passl
