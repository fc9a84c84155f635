// The interface through which a method describes one training step (docs/adding-a-method.md).
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/graph/groups.h"
#include "core/ops.h"
#include "models/backbone.h"
#include "models/ramp.h"

namespace passl {

/// A first-in, first-out memory of unit vectors, which starts full of random ones.
struct Queue {
  Tensor rows;  // [size, dim], as they are when the step begins, in no particular order
  const Variable* storage;
  const Variable* position;  // the row to be replaced next
};

/// The number and the size of multi-crop's small views, which are numbered after the full ones.
struct LocalViews {
  int64_t count = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// Gives a method the batch and the networks as symbolic tensors, and records what it asks for. The
/// tensors stand for the whole batch, however it is later divided among ranks and micro-batches.
/// A method changes no state itself. It requests changes here, and the trainer commits them after
/// the optimiser's update and together with it.
class Step {
 public:
  /// A request to put `rows` into a queue.
  struct Insertion {
    Queue queue;
    Tensor rows;
  };

  /// A scalar that the host computes and sends to the device before each step.
  struct Scheduled {
    const Variable* variable;
    Schedule schedule;
  };

  /// Random numbers that the host draws for each image, and sends to the device before each step.
  struct Drawn {
    const Variable* variable;
    std::string name;
    Draw draw;
  };

  /// The input variables hold `held_images` images, which is this rank's share of the batch. With
  /// 0, they hold the whole batch.
  Step(Trace& trace, Backbone backbone, Groups groups, int64_t held_images = 0,
       LocalViews local = {});
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  // The batch. The loader makes only what a method asks for.

  /// One augmented version of every image, [batch, height, width, channels], not yet normalised.
  Tensor view(size_t index);
  /// The number of smaller views. Their indices begin at kFullViews.
  int64_t local_views() const { return local_.count; }
  /// The left, top, right and bottom edges of a view within its image, [batch, 4], from 0 to 1. A
  /// flip exchanges two of them.
  Tensor crop_boxes(size_t index);
  /// Each image's index in the batch, [batch, 1].
  Tensor image_numbers();
  /// Each image's class, [batch, 1].
  Tensor labels();
  /// Returns [batch, each...]: numbers that `draw` makes anew for each image in each step. They
  /// depend only on the seed, `name`, the step and the image's place in the batch, so several calls
  /// with one name can describe the same choice.
  Tensor draw(const std::string& name, const Shape& each, Draw draw);
  /// The number of batch-norm groups in the batch.
  int64_t groups() const { return groups_.count; }

  // The networks and their memory

  const Backbone& backbone() const { return backbone_; }
  Scope student() const { return {trace_, Role::student, groups()}; }
  Scope teacher() const { return {trace_, Role::teacher, groups()}; }
  /// Applies a network's backbone to a view, and returns the pooled features, [batch, features].
  Tensor features(const Scope& network, size_t index) { return backbone_(network, view(index)); }
  /// Returns the queue of this name, which is created on its first use.
  Queue queue(const std::string& name, int64_t size, int64_t dim);

  // Values that change from step to step

  /// Returns a scalar that holds the schedule's value for the step that is running.
  Tensor scheduled(Schedule schedule);
  /// Returns the ramp's value for the step that is running. A constant ramp gives a plain number.
  Scalar now(const Ramp& ramp) { return ramp.is_constant() ? Scalar(ramp.end) : scheduled(ramp); }
  /// Returns a scalar that is 0 before the step `first`, and 1 from then on.
  Tensor from_step(int64_t first);
  /// Returns `weights` with their gradient set to zero before the step `first`. Unlike fixed
  /// weights, they remain parameters, so the optimiser still sees them.
  Tensor frozen_until(int64_t first, Tensor weights);

  // Requests

  /// Names the embedding, [batch, dim], that is monitored for collapse.
  void watch(Tensor embedding) { requests_.watched = embedding; }
  /// After the update, each row of this parameter is scaled to unit length.
  void keep_unit_rows(Tensor parameter);
  /// After the update, teacher = momentum * teacher + (1 - momentum) * student.
  void move_teacher(Schedule momentum) { requests_.teacher_momentum = std::move(momentum); }
  /// After the update, `rows` replace the oldest rows in the queue.
  void enqueue(const Queue& queue, Tensor rows) {
    requests_.insertions.push_back({.queue = queue, .rows = rows});
  }

  // What the trainer reads once the method has run

  const std::vector<const Variable*>& views() const { return inputs_.views; }
  /// The variables of the crop boxes that the method asked for, by the index of their view.
  const std::map<size_t, const Variable*>& boxes() const { return inputs_.boxes; }
  /// The variable of the labels, or null if the method asked for none.
  const Variable* label_input() const { return inputs_.labels; }
  /// The graph's inputs whose first dimension runs over the images of the batch.
  const std::vector<Tensor>& sources_by_image() const { return inputs_.by_image; }
  const std::vector<Scheduled>& schedules() const { return inputs_.schedules; }
  const std::vector<Drawn>& draws() const { return inputs_.draws; }
  Tensor watched() const { return requests_.watched; }
  const std::vector<const Variable*>& unit_rows() const { return requests_.unit_rows; }
  /// The schedule is empty if the method does not move a teacher.
  const Schedule& teacher_momentum() const { return requests_.teacher_momentum; }
  const std::vector<Insertion>& insertions() const { return requests_.insertions; }

 private:
  /// What the host must supply before each step.
  struct Inputs {
    std::vector<const Variable*> views;
    std::map<size_t, const Variable*> boxes;
    const Variable* labels = nullptr;
    std::vector<Tensor> by_image;
    std::vector<Scheduled> schedules;
    std::vector<Drawn> draws;
  };

  /// What the trainer must do after the loss and its gradients are computed.
  struct Requests {
    Tensor watched;
    std::vector<const Variable*> unit_rows;
    Schedule teacher_momentum;
    std::vector<Insertion> insertions;
  };

  /// Reads an input variable, which holds this rank's images, as a tensor of the whole batch.
  Tensor read_by_image(const Variable& held);

  Trace& trace_;
  Backbone backbone_;
  Groups groups_;
  int64_t held_images_;
  LocalViews local_;
  Inputs inputs_;
  Requests requests_;
};

}  // namespace passl
