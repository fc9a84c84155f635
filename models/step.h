#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/backbone.h"
#include "models/scope.h"

namespace passl {

/// A value for each optimiser step, counted from 0.
using Schedule = std::function<double(int64_t step)>;

/// A first-in, first-out memory of unit vectors, which starts with random ones.
struct Queue {
  Tensor rows;  // as they are when the step begins, in no particular order
  const Variable* storage;
  const Variable* position;
};

/// What a method may use to describe one training step over the whole batch. Changes of state are
/// only requested here; the trainer makes them, after the optimiser and together with it.
class Step {
 public:
  struct Insertion {
    Queue queue;
    Tensor rows;
  };

  Step(Trace& trace, Backbone backbone, Groups groups)
      : trace_(trace), backbone_(std::move(backbone)), groups_(groups) {}

  /// One augmented version of every image, as bytes.
  Tensor view(size_t index);
  const Backbone& backbone() const { return backbone_; }
  /// The number of batch-norm groups in the batch.
  int64_t groups() const { return groups_.count; }

  Scope student() const { return {trace_, Role::student, groups()}; }
  Scope teacher() const { return {trace_, Role::teacher, groups()}; }
  Queue queue(const std::string& name, int64_t size, int64_t dim);

  /// Afterwards: teacher = momentum * teacher + (1 - momentum) * student.
  void move_teacher(Schedule momentum) { teacher_momentum_ = std::move(momentum); }
  /// Afterwards: `rows` replace the oldest in the queue.
  void enqueue(const Queue& queue, Tensor rows) { insertions_.push_back({queue, rows}); }

  // For the trainer
  const std::vector<const Variable*>& views() const { return views_; }
  const Schedule& teacher_momentum() const { return teacher_momentum_; }
  const std::vector<Insertion>& insertions() const { return insertions_; }

 private:
  Trace& trace_;
  Backbone backbone_;
  Groups groups_;
  std::vector<const Variable*> views_;
  Schedule teacher_momentum_;
  std::vector<Insertion> insertions_;
};

}  // namespace passl
