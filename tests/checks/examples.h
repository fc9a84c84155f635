#pragma once

// Small graphs that between them use every operation, on ordinary and awkward shapes. They serve
// both the finite-difference tests and the conformance suite.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/support/random.h"
#include "models/scope.h"

namespace passl::test {

/// A graph together with values for its inputs.
class Sketch : public Trace {
 public:
  using Trace::Trace;

  /// These two add a normally distributed input, with respect to which the example is
  /// differentiated. `activations` has the activation type, and `numbers` the master type.
  Tensor activations(const Shape& shape, double mean = 0, double deviation = 1);
  Tensor numbers(const Shape& shape, double mean = 0, double deviation = 1);
  /// Adds an input that has these values and no gradient.
  const Variable& given(const TensorType& type, std::vector<double> values);
  Tensor bytes(const Shape& shape);
  std::vector<double> normal(int64_t count, double mean = 0, double deviation = 1);

  /// Makes a loss by summing `output` with random weights, and appends its gradients.
  void differentiate(Tensor output);

  std::map<const Variable*, std::vector<double>> inputs;
  std::vector<const Variable*> sources;
  std::vector<const Variable*> source_gradients;
  const Variable* loss = nullptr;

 private:
  Tensor source(const TensorType& type, double mean, double deviation);

  Random random_{7};
};

struct Example {
  std::string name;
  /// Returns the tensor to differentiate, if any.
  std::function<Tensor(Sketch&)> build;
  /// Whether finite differences can check it: small, and away from kinks and non-finite values.
  bool smooth = true;
};

using Examples = std::vector<Example>;

const Examples& examples();

// These two serve the files that define the examples.
std::string name_of(const Shape& shape);
void add_layer_examples(Examples& all);

}  // namespace passl::test
