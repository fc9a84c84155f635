#pragma once

#include <functional>
#include <memory>

#include "core/runtime/program.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"

/// The part of logistic regression that passes over the data, and so runs on the device.
namespace passl {

/// The rows from `first` up to, but not including, `end`.
struct RowRange {
  int64_t first = 0;
  int64_t end = 0;
};

/// The cross-entropy of a linear classifier on a fixed set of examples. Each rank sends its own
/// rows through its device a block at a time, and the hosts sum the results. All ranks must make
/// the same calls, and all get the same answers.
class CrossEntropy {
 public:
  CrossEntropy(Backend& backend, Examples data, int64_t classes, ProcessGroup& process_group);

  const Examples& data() const { return data_; }

  /// Returns the mean loss over `rows`, and writes its gradient unless `gradient` is empty. The
  /// weights and the gradient are [classes, columns].
  double evaluate(std::span<const double> weights, RowRange rows, std::span<double> gradient);

  /// Returns the mean of x'x over the feature rows x, as [columns, columns]. It is estimated from
  /// evenly spaced rows if there are very many.
  std::vector<double> second_moments();

 private:
  /// What the host and the device exchange.
  struct Buffers {
    Variable features;  // [block, columns]
    Variable labels;    // [block, 1]
    Variable present;   // [block, 1]: 0 in the unused rows of a last block, which then add nothing
    Variable share;     // the weight of this block in the running mean of the blocks so far
    Variable weights;   // [classes, columns]
    Variable loss;      // the sum over this block
    Variable gradient;  // [classes, columns]: the running mean of the blocks' sums
    Variable moments;   // [columns, columns]: the running mean of the blocks' sums
  };

  /// Uploads each block of this rank's `rows` and calls `run`. Returns the number of blocks.
  int64_t run_on_blocks(const Examples& data, RowRange rows, const std::function<void()>& run);

  Backend& backend_;
  ProcessGroup& process_group_;
  Examples data_;
  int64_t block_;  // the rows in a block
  Variables variables_;
  Buffers buffers_;
  Graph graph_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
};

}  // namespace passl
