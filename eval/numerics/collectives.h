#pragma once

#include <algorithm>
#include <cstring>

#include "core/distributed/process_group.h"
#include "eval/numerics/matrix.h"

/// Host-side collectives that combine what the ranks of an evaluation have computed. Every rank
/// must make the same calls in the same order.
namespace passl {

/// Names these collectives in the error message if a rank never arrives.
constexpr const char* kEvaluation = "the evaluation";

/// Returns a process group that holds only this process.
inline ProcessGroup& single_process() {
  static ProcessGroup alone;
  return alone;
}

/// All-gathers vectors of any length: returns every rank's items, concatenated in rank order. `T`
/// must be trivially copyable.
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

/// All-reduces `values` in place. Every rank adds the terms in rank order, so all get the same bits
/// and take the same decisions from them.
template <class T>
void sum_over(ProcessGroup& process_group, std::span<T> values) {
  if (process_group.size() == 1) return;
  constexpr size_t kSlice = size_t{1} << 16U;  // bounds the memory for the gathered terms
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
