#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/graph.h"

namespace passl {

/// What running a model on symbolic tensors leaves behind.
struct Trace {
  /// What one batch showed of a running statistic.
  struct Observation {
    const Variable* statistic;
    Tensor value;
  };

  explicit Trace(Precision precision)
      : activation(activation_type(precision)), master(master_type(activation)) {}

  DType activation;
  DType master;
  Variables variables;
  Graph graph;
  std::vector<Observation> observations;
  Tensor features;  // the first that the student's backbone gave
  /// The values of Section::block whose variables this rank holds; for a pipeline stage, not all.
  int first_unit = 0;
  int last_unit = Section::kHeads;

  bool holds(int unit) const { return first_unit <= unit && unit <= last_unit; }
  /// Declares a variable of the graph's current section.
  const Variable& declare(const std::string& name, const TensorType& type, Region region,
                          Init init = {}) {
    return variables.declare_if(holds(graph.section().block), name, type, region, init);
  }
};

/// What the teacher's variables are named under.
constexpr std::string_view kTeacherPrefix = "teacher.";

enum class Role : uint8_t {
  student,  // learns by gradient
  teacher,  // has its own copy of the student's weights, and its own statistics
  frozen,   // the student's weights, with batch-norm on its running statistics
};

/// A named place in a network, such as "backbone.layer1.0". Layers are plain functions that ask
/// their scope for weights, which come into being on first use and are shared from then on.
class Scope {
 public:
  Scope(Trace& trace, Role role, int64_t norm_groups = 1)
      : trace_(&trace), role_(role), norm_groups_(norm_groups) {}

  Scope operator/(std::string_view name) const;
  Scope operator/(int64_t index) const { return *this / std::to_string(index); }

  /// The same place, with batch-norm over the whole batch, as heads have it.
  Scope over_whole_batch() const;

  /// The same place, with weights and statistics that no step changes.
  Scope fixed() const;
  /// For a teacher: batch-norm uses a moving average of the student's running statistics.
  Scope on_running_statistics() const;
  /// For a teacher: its weights start from random draws of their own.
  Scope starting_apart() const;

  Tensor parameter(std::string_view name, const Shape& shape, Init init) const;
  const Variable& statistic(std::string_view name, int64_t channels, double start) const;

  /// Whether batch-norm measures the batch.
  bool measures() const { return role_ != Role::frozen && !is_fixed_ && !on_running_statistics_; }
  Trace& trace() const { return *trace_; }
  Role role() const { return role_; }
  int64_t norm_groups() const { return norm_groups_; }

 private:
  Trace* trace_;
  Role role_;
  int64_t norm_groups_;
  bool is_fixed_ = false;
  bool on_running_statistics_ = false;
  bool starts_apart_ = false;
  std::string prefix_;
};

}  // namespace passl
