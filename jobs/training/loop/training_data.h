#pragma once

#include <memory>
#include <vector>

#include "core/runtime/batch_source.h"
#include "data/inspect/tally.h"
#include "jobs/datasets/data_counts.h"
#include "jobs/training/run_context.h"
#include "jobs/training/unreadable.h"

/// The loop's input: this rank's batches, and the count of what went wrong while loading them.
namespace passl {

class TrainingData {
 public:
  explicit TrainingData(const RunContext& context) : context_(context) {}

  /// Starts loading this rank's rows of each batch, from `first_step` on. The result refers to this
  /// object, and must be destroyed before `close`.
  std::unique_ptr<BatchSource> open_batches(int64_t first_step);

  /// Whether this rank has met unreadable images since it last shared them.
  bool has_unshared_unreadable() const { return unreadable_.has_unshared(); }
  /// Tells every rank of those images. All ranks must call it.
  void share_unreadable() { unreadable_.share(context_.process_group); }
  /// Whether the shared images exceed data.max_unreadable. All ranks give the same answer.
  bool has_too_many_unreadable() const;
  /// Throws SharedFailure in that case. Its message says that the run has been saved.
  void throw_if_too_many_unreadable() const;

  /// Adds up the counts of all ranks, warns of clipped or faint images, and frees the image cache.
  /// All ranks must call it.
  DataCounts close();

 private:
  Sampling sampling_from(int64_t first_step) const;

  RunContext context_;
  UnreadableImages unreadable_;
  std::vector<int32_t> labels_;  // one for each image, if the method needs labels
  // In a pipeline only the first stage loads images, so these two are null on the other stages.
  std::shared_ptr<const Dataset> cached_;
  std::unique_ptr<Tally> tally_;
};

}  // namespace passl
