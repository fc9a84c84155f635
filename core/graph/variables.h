#pragma once

// The tensors that outlive a run of a program: weights, optimiser state, statistics and inputs.
// This header describes them and lays them out in flat buffers. A Store holds their values.

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/split.h"

namespace passl {

/// Each region is one flat buffer, so that an update or a reduction over it is one pass.
enum class Region : uint8_t {
  parameters,
  gradients,           // laid out like `parameters`
  optimizer,           // the optimiser's velocity, laid out like `parameters`
  teacher,             // the teacher's weights, laid out like `parameters`
  statistics,          // batch-norm's running statistics
  batch_statistics,    // the statistics of this step's batch, laid out like `statistics`
  queues,              // ring buffers of past features, and their positions
  second_moments,      // AdamW's second moments, laid out like `parameters`
  teacher_statistics,  // the moving average of `statistics`, laid out like it
  fixed,               // the weights and statistics of frozen layers
  loss_scale,          // the state of fp16's loss scaling (train/optimizer/loss_scale.h)
  frozen_teacher,      // a model that is distilled; its own files keep it, and no checkpoint
  exchange,            // inputs and results, passed between the host and programs
  // No Store holds the last three. A pipeline stage has several buffers of each, one for each
  // micro-batch in flight, and binds a program to the one that it is to use.
  stash,   // what a forward pass saves for its backward pass
  inbox,   // what was received from a neighbouring stage
  outbox,  // what is to be sent to a neighbouring stage
};
/// The number of regions that a Store holds.
constexpr size_t kRegionCount = static_cast<size_t>(Region::exchange) + 1;

/// Returns whether the region carries over from step to step, and so belongs in a checkpoint.
bool is_state(Region region);
/// Returns whether the region holds the weights or the running statistics of a network.
bool holds_layers(Region region);

/// What a variable is to its layer. Weight decay, LARS and the layout of weight files depend on
/// this, so that nothing has to be guessed from a name or a rank.
enum class VariableKind : uint8_t {
  conv_weight,    // [out, height, width, in], which weight files store as [out, in, height, width]
  linear_weight,  // [out, in]
  bias,
  norm_scale,  // the factor of a normalisation layer
  norm_shift,  // the offset of a normalisation layer
  embedding,   // a learned token or a table of positions
  statistic,   // a running average, such as batch-norm's mean, which no gradient reaches
  other,       // no part of a layer: an input, a result, a queue or a flat view
};

struct Variable;

/// How a variable is initialised.
struct Init {
  enum Kind : uint8_t {
    constant,   // every element is `value`
    normal,     // mean 0, deviation `value`
    uniform,    // between -value and value
    unit_rows,  // each row is a random unit vector
    copy,       // the initial values of `source`
    given,      // the numbers in `values`
  };
  Kind kind = constant;
  double value = 0;
  const Variable* source = nullptr;
  std::vector<double> values{};
};

/// A tensor that outlives a run of a program.
struct Variable {
  std::string name;
  TensorType type;
  Region region = Region::exchange;
  size_t offset = 0;  // in bytes, from the start of the region
  Init init;
  VariableKind kind = VariableKind::other;
  /// With tensor parallelism, `type` stays that of the whole tensor, and memory holds only a part.
  Split split{};
  const Variable* original = nullptr;  // the variable that this one mirrors, if any

  /// Describes the part that lies at `offset` as a variable of its own, for a graph to use.
  Variable own_part() const;
  /// The offset at which the next variable of the region may begin.
  size_t end() const { return offset + aligned(split.part_type(type).bytes()); }
};

/// The bytes from `first` up to `end`.
struct ByteRange {
  size_t first = 0;
  size_t end = 0;

  size_t size() const { return end - first; }
  auto operator<=>(const ByteRange&) const = default;
};

/// A variable that only other ranks hold gets an offset of at least this, where there is no memory.
constexpr size_t kOnOtherRank = size_t{1} << 60U;
inline bool is_held(const Variable& variable) { return variable.offset < kOnOtherRank; }

/// The variables of a model and their offsets. References to them stay valid as more are declared.
class Variables {
 public:
  Variables() = default;
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;

  /// Adds a variable at the end of `region`, or returns the one that already has this name.
  const Variable& declare(const std::string& name, const TensorType& type, Region region,
                          VariableKind kind, Init init = {});
  /// Declares a variable of the kind `other`. It refuses the regions that hold a network's weights
  /// and statistics, where the kind must be given.
  const Variable& declare(const std::string& name, const TensorType& type, Region region,
                          Init init = {});

  /// These two act like `declare` if `held`. Otherwise the variable belongs to another rank: a
  /// graph can name it, but it takes no memory here.
  const Variable& declare_if(bool held, const std::string& name, const TensorType& type,
                             Region region, VariableKind kind, Init init = {});
  const Variable& declare_if(bool held, const std::string& name, const TensorType& type,
                             Region region, Init init = {});

  /// Declares a variable with the type, kind and offset of `original` in another region, such as
  /// its gradient. The new name is `prefix` followed by the original's.
  const Variable& mirror(const Variable& original, Region region, std::string_view prefix,
                         Init init = {});

  /// Cuts the layers' variables that are listed, and those that mirror them, down to this rank's
  /// parts. It moves the variables of their regions, so that the whole ones come first.
  void split(const std::map<const Variable*, Split>& splits);
  /// Gives memory to only this range of a region's bytes. Other ranks hold the rest.
  void keep_shard(Region region, ByteRange shard) {
    shards_.at(static_cast<size_t>(region)) = shard;
  }
  /// Lengthens a region with zeros, until its bytes are a positive multiple of `multiple`.
  void pad(Region region, size_t multiple) {
    bytes_.at(static_cast<size_t>(region)) =
        ceil_div(std::max<size_t>(bytes(region), 1), multiple) * multiple;
  }
  /// Makes `region` use the start of the memory of `host`, instead of having its own.
  void overlay(Region region, Region host) { hosts_.at(static_cast<size_t>(region)) = host; }
  /// Returns the region whose memory `region` uses, which is itself unless it is overlaid.
  Region host_of(Region region) const {
    return hosts_.at(static_cast<size_t>(region)).value_or(region);
  }

  /// Returns the variable of this name, whichever rank holds it, or null.
  const Variable* find(std::string_view name) const;
  /// These two list the variables of all ranks, in the order of their declaration.
  const std::vector<const Variable*>& global() const { return global_; }
  std::vector<const Variable*> global(Region region) const;

  /// The remaining functions cover only the variables that this rank holds.
  const std::deque<Variable>& all() const { return held_; }
  /// They are in the order of their offsets.
  std::vector<const Variable*> in(Region region) const;
  size_t bytes(Region region) const { return bytes_.at(static_cast<size_t>(region)); }
  /// The bytes at the start of a region in which no variable is split.
  size_t unsplit_bytes(Region region) const;
  /// The bytes of a region that have memory of their own on this rank.
  ByteRange allocated(Region region) const;
  /// The bytes of Variable::own_part that this rank holds, counted from its start.
  ByteRange held_range(const Variable& variable) const;
  size_t total_bytes() const;

  /// Views the start of `region` as one vector that is as long as the region `extent`. The gaps
  /// that alignment leaves between variables hold zeros.
  Variable flat(Region region, Region extent, DType dtype) const;

 private:
  const Variable& add(Variable variable);

  std::deque<Variable> held_;
  std::deque<Variable> on_other_ranks_;
  std::vector<const Variable*> global_;
  std::array<size_t, kRegionCount> bytes_{};
  std::array<std::optional<Region>, kRegionCount> hosts_{};
  std::array<std::optional<ByteRange>, kRegionCount> shards_{};
};

/// Draws a variable's initial values. The draws depend only on the seed and the variable's name,
/// and are rounded to fp32 so that every precision starts from the same point.
std::vector<double> initial_values(const Variable& variable, uint64_t seed);

}  // namespace passl
