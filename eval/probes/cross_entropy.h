#pragma once

#include <functional>
#include <memory>

#include "core/runtime/program.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"

/// The part of logistic regression that passes over the data, and so runs on the device.
namespace passl {

/// Every `stride`th row from `first` up to, but not including, `end`.
struct RowRange {
  int64_t first = 0;
  int64_t end = 0;
  int64_t stride = 1;

  int64_t count() const { return (end - first + stride - 1) / stride; }
  /// Returns evenly spaced rows of this range, at most `most` of them.
  RowRange thinned(int64_t most) const { return {first, end, stride * ((count() - 1) / most + 1)}; }
};

/// The cross-entropy of a linear classifier on a fixed set of examples. Each rank sends its own
/// rows through its device a block at a time, and the hosts sum the results. All ranks must make
/// the same calls, and all get the same answers.
class CrossEntropy {
 public:
  CrossEntropy(Backend& backend, Examples data, int64_t classes, ProcessGroup& process_group);

  const Examples& data() const { return data_; }
  /// Returns the work so far on all ranks, as the number of rows whose gradient costs as much.
  double work() const { return work_; }

  /// Returns the mean loss over `rows`, and writes its gradient unless `gradient` is empty. The
  /// weights and the gradient are [classes, columns].
  double evaluate(std::span<const double> weights, RowRange rows, std::span<double> gradient);

  /// Returns the mean of p(1 - p) x over `rows` for each class, as [classes, columns], where p is
  /// the class's probability for the row x. That is the row of the class's Hessian for its bias.
  std::vector<double> curvature(std::span<const double> weights, RowRange rows);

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

  /// Uploads each block of this rank's `rows` and calls `run`, which must average the block's sum
  /// into `sums`. Returns the mean for a row, over all ranks.
  std::vector<double> mean_over(RowRange rows, const Variable& sums,
                                const std::function<void()>& run);

  Backend& backend_;
  ProcessGroup& process_group_;
  Examples data_;
  int64_t block_;  // the rows in a block
  double work_ = 0;
  Variables variables_;
  Buffers buffers_;
  Graph graph_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
};

}  // namespace passl
