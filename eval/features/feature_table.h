#pragma once

#include <cstdio>
#include <memory>
#include <vector>

#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"

/// Storage for extracted features, which may be larger than memory.
namespace passl {

/// One rank's labelled feature rows. Rows beyond a memory budget go to a file in TMPDIR, which is
/// unlinked at once so that it vanishes however the process ends.
class FeatureTable {
 public:
  FeatureTable(int64_t columns, size_t budget_bytes);

  void append(std::span<const float> features, int32_t label);
  size_t bytes_in_memory() const;

  /// Returns a view of all ranks' rows, concatenated in rank order. Every rank must call it after
  /// its last `append`. The table must outlive the view.
  Examples examples(ProcessGroup& process_group = single_process());

 private:
  size_t row_bytes() const { return columns_ * sizeof(float); }
  void read(int64_t row, std::span<float> features) const;

  int64_t columns_;
  int64_t rows_in_chunk_;
  int64_t most_in_memory_;
  std::vector<Matrix> chunks_;  // separate allocations, so that growing never copies the rows
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::vector<int32_t> labels_;
};

}  // namespace passl
