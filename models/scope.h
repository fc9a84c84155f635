// The state that tracing a model builds up, and the scopes through which layers declare their
// weights in it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/graph.h"
#include "core/support/random.h"

namespace passl {

/// After each step, a running statistic moves this share of the way towards the mean of the values
/// that were observed for it. PyTorch's batch-norm calls this rate its `momentum`.
constexpr double kStatisticUpdateRate = 0.1;

/// Fills one image's numbers, which start as zeros. It must take all of its randomness from
/// `random`.
using Draw = std::function<void(Random& random, std::span<double> numbers)>;

/// The graph and the variables that result from running a model on symbolic tensors.
struct Trace {
  /// A value that this step's batch gave for a running statistic.
  struct Observation {
    const Variable* statistic;
    Tensor value;
  };

  explicit Trace(Precision precision)
      : activation(activation_type(precision)), master(master_type(activation)) {}

  DType activation;  // the type of the backbone's activations
  DType master;      // the type of weights, gradients, statistics and losses
  Variables variables;
  Graph graph;
  std::vector<Observation> observations;
  /// The first pooled features that the student's backbone computed, [batch, features].
  Tensor features;
  /// The images that those are the features of. It is absent if some of their patches were masked.
  Tensor featured_images;
  /// Lets a layer make random choices, as Step::draw does. It is empty outside of a training step.
  std::function<Tensor(const Shape& each, Draw)> draw;
  /// What the frozen first blocks of an architecture made of some images, by their Tensor::id.
  std::map<std::pair<const void*, int>, Tensor> frozen_outputs;
  /// This rank holds the variables of the blocks from `first_block` to `last_block`, numbered as in
  /// Section::block. Only a pipeline stage holds fewer than all of them.
  int first_block = 0;
  int last_block = Section::kHeads;

  /// The block in which each parameter was first used, by its name.
  std::map<std::string, int> blocks_of_parameters;

  bool holds(int block) const { return first_block <= block && block <= last_block; }
  /// Declares a variable of the block that is being traced. It takes memory only if this rank holds
  /// that block.
  const Variable& declare(const std::string& name, const TensorType& type, Region region,
                          VariableKind kind, Init init = {}) {
    if (region == Region::parameters) blocks_of_parameters.try_emplace(name, graph.section().block);
    return variables.declare_if(holds(graph.section().block), name, type, region, kind,
                                std::move(init));
  }
};

/// A teacher's variable has the name of the student's, with this in front.
constexpr std::string_view kTeacherPrefix = "teacher.";

/// The scope of the copy of the starting backbone, near whose features a run is held.
constexpr std::string_view kStartScope = "start";

/// Which network a scope stands for.
enum class Role : uint8_t {
  student,    // learns by gradient descent
  teacher,    // has its own copy of the student's weights, and its own running statistics
  inference,  // the student in evaluation mode, where batch-norm uses its running statistics
};

/// A named place in a network, such as "backbone.layer1.0". Layers are plain functions that ask
/// their scope for weights. A weight is created on its first use, and later uses share it.
class Scope {
 public:
  /// Batch-norm in this scope divides the batch into `norm_groups` groups.
  Scope(Trace& trace, Role role, int64_t norm_groups = 1)
      : trace_(&trace), role_(role), norm_groups_(norm_groups) {}

  /// Returns the scope of this name, or this number, within the present one.
  Scope operator/(std::string_view name) const;
  Scope operator/(int64_t index) const { return *this / std::to_string(index); }

  /// Returns this scope with batch-norm over the whole batch, as heads have it.
  Scope over_whole_batch() const;
  /// Returns this scope with weights and statistics that no step changes. They lie in
  /// Region::fixed, and the student and the teacher share them.
  Scope with_fixed_weights() const;
  /// Returns this scope with weights that learn, but with batch-norm that keeps to its running
  /// statistics. Those lie in Region::fixed.
  Scope with_fixed_statistics() const;
  /// Returns the scope of the whole network that this one is part of.
  Scope network() const;
  /// Returns this scope for a model that has its own files, and lies in Region::frozen_teacher.
  Scope as_frozen_teacher() const;
  /// Returns this teacher's scope with batch-norm that does not measure the batch, but uses a
  /// moving average of the student's running statistics.
  Scope on_running_statistics() const;
  /// Returns this teacher's scope with weights that start from random draws of their own, and not
  /// as a copy of the student's.
  Scope starting_apart() const;

  /// Returns the weight of this name. Its `kind` decides its layout in files, and which of the
  /// optimiser's exemptions apply to it.
  Tensor parameter(std::string_view name, VariableKind kind, const Shape& shape, Init init) const;
  /// Returns the running statistic of this name: [channels], all of which begin at `start`.
  const Variable& statistic(std::string_view name, int64_t channels, double start) const;
  /// Has `statistic` moved towards `value` after the step, at kStatisticUpdateRate. Several
  /// observations in one step are averaged first.
  void observe(const Variable& statistic, Tensor value) const {
    trace_->observations.push_back({.statistic = &statistic, .value = value});
  }

  /// Whether batch-norm normalises by the batch's statistics, and not by its running ones.
  bool uses_batch_statistics() const {
    return role_ != Role::inference && !has_fixed_statistics_ && !on_running_statistics_;
  }
  Trace& trace() const { return *trace_; }
  Role role() const { return role_; }
  bool has_fixed_weights() const { return has_fixed_weights_; }
  int64_t norm_groups() const { return norm_groups_; }

 private:
  Trace* trace_;
  Role role_;
  int64_t norm_groups_;
  bool has_fixed_weights_ = false;
  bool has_fixed_statistics_ = false;
  Region fixed_region_ = Region::fixed;
  bool on_running_statistics_ = false;
  bool starts_apart_ = false;
  std::string prefix_;  // empty, or the scope's name and a dot
};

}  // namespace passl
