#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/tensor_type.h"

namespace passl {

/// Each region is one flat buffer, so that an update or a reduction over it is one pass.
enum class Region : uint8_t {
  parameters,
  gradients,         // laid out like `parameters`
  optimizer,         // laid out like `parameters`
  teacher,           // laid out like `parameters`
  statistics,        // batch-norm's running statistics
  batch_statistics,  // laid out like `statistics`: what this step's batch showed
  queues,
  second_moments,      // AdamW's, laid out like `parameters`
  teacher_statistics,  // laid out like `statistics`: their moving average
  fixed,               // the weights and statistics of frozen layers
  loss_scale,          // fp16's (train/optimizer/loss_scale.h)
  exchange,            // what the host, or one program, leaves for another
  // No Store has these. A pipeline stage has several of each, and says which a program is to use.
  stash,   // what a forward pass leaves for its backward pass
  inbox,   // from a neighbouring stage
  outbox,  // to one
};
constexpr size_t kRegionCount = static_cast<size_t>(Region::exchange) + 1;

/// Whether the region carries over from step to step, and so belongs in a checkpoint.
bool is_state(Region region);

struct Variable;

/// How a variable starts.
struct Init {
  enum Kind : uint8_t {
    constant,   // `value`
    normal,     // mean 0, deviation `value`
    uniform,    // between -value and value
    unit_rows,  // each row a random direction
    copy,       // as `source` starts
  };
  Kind kind = constant;
  double value = 0;
  const Variable* source = nullptr;
};

/// A tensor that outlives a run of a program.
struct Variable {
  std::string name;
  TensorType type;
  Region region = Region::exchange;
  size_t offset = 0;
  Init init;
};

/// Variables that only another rank holds lie from here on, where there is no memory.
constexpr size_t kOnOtherRank = size_t{1} << 60U;
inline bool is_held(const Variable& variable) { return variable.offset < kOnOtherRank; }

/// The variables of a model and their places. It holds no values: see Store.
class Variables {
 public:
  Variables() = default;
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;

  /// Adds a variable at the end of `region`, or returns the one that has this name already.
  const Variable& declare(const std::string& name, const TensorType& type, Region region,
                          Init init = {});
  /// The same for one that may be another rank's. If so, a graph can name it, but it takes no room.
  const Variable& declare_if(bool held, const std::string& name, const TensorType& type,
                             Region region, Init init = {});
  /// Likewise for a twin of `original` at the same offset of another region, named `prefix` + its
  /// name.
  const Variable& mirror(const Variable& original, Region region, std::string_view prefix,
                         Init init = {});

  /// Lengthens a region with zeros, to one or more times `unit` bytes.
  void pad(Region region, size_t unit) {
    bytes_.at(static_cast<size_t>(region)) =
        ceil_div(std::max<size_t>(bytes(region), 1), unit) * unit;
  }
  /// Gives `region` no memory of its own, but the start of `host`'s.
  void overlay(Region region, Region host) { hosts_.at(static_cast<size_t>(region)) = host; }
  Region host_of(Region region) const {
    return hosts_.at(static_cast<size_t>(region)).value_or(region);
  }

  /// These three include the variables that are held elsewhere, and all that follows does not.
  const Variable* find(std::string_view name) const;
  const std::vector<const Variable*>& whole() const { return whole_; }
  std::vector<const Variable*> whole(Region region) const;

  const std::deque<Variable>& all() const { return variables_; }
  std::vector<const Variable*> in(Region region) const;
  size_t bytes(Region region) const { return bytes_.at(static_cast<size_t>(region)); }
  size_t total_bytes() const;

  /// The part of `region` that `extent` covers, as one vector. The gaps that alignment leaves
  /// between variables hold zeros.
  Variable flat(Region region, Region extent, DType dtype) const;

 private:
  const Variable& add(Variable variable);

  std::deque<Variable> variables_;
  std::deque<Variable> elsewhere_;
  std::vector<const Variable*> whole_;
  std::array<size_t, kRegionCount> bytes_{};
  std::array<std::optional<Region>, kRegionCount> hosts_{};
};

/// Depends on the seed and the name alone, and is rounded to fp32 so that every precision starts
/// from the same point.
std::vector<double> initial_values(const Variable& variable, uint64_t seed);

}  // namespace passl
