// Holds every operation of a fast back end to the float64 reference, one at a time: both get the
// same inputs, already rounded to the fast types.

#include <algorithm>
#include <cmath>
#include <set>

#include "backends/backends.h"
#include "tests/support/examples.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

using Values = std::vector<double>;

/// The most an element may be off, as a share of the tensor's largest.
double tolerance(DType dtype) {
  if (dtype == DType::bf16) return 0x1p-7;  // two roundings
  return dtype == DType::f32 ? 1e-5 : 0;
}

/// Device memory full of NaN patterns, with a margin on both sides that must stay so.
class Guarded {
 public:
  Guarded(Backend& backend, size_t bytes)
      : backend_(&backend), bytes_(bytes), memory_(backend.allocate(bytes + 2 * kAlignment)) {
    backend.upload(memory_.get(), std::vector(bytes + 2 * kAlignment, std::byte{0xFF}));
  }

  std::byte* data() const { return memory_.get() + kAlignment; }

  std::vector<std::byte> content() const {
    std::vector<std::byte> all(bytes_ + 2 * kAlignment);
    backend_->download(all, memory_.get());
    for (const auto margin : {std::span(all).first(kAlignment), std::span(all).last(kAlignment)}) {
      EXPECT_EQ(std::ranges::count(margin, std::byte{0xFF}), kAlignment) << "wrote out of bounds";
    }
    return {all.begin() + kAlignment, all.end() - kAlignment};
  }

 private:
  Backend* backend_;
  size_t bytes_;
  Buffer memory_;
};

/// `before` is what each output holds at first, if anything. With `in_place`, outputs take over the
/// inputs that the planner may give them.
std::vector<Values> launch(Backend& backend, const Operation& operation,
                           const std::vector<Values>& inputs, const std::vector<Values>& before,
                           bool in_place = false) {
  const Kernel kernel = backend.prepare(operation);
  std::vector<Guarded> memory;
  const auto place = [&](const TensorType& type, const Values& values) {
    std::byte* address = memory.emplace_back(backend, type.bytes()).data();
    backend.upload(address, encode(values, type.dtype));
    return type.present() ? address : nullptr;
  };
  std::vector<std::byte*> in(inputs.size());
  std::vector<std::byte*> out;
  std::vector<size_t> holder;
  for (size_t i = 0; i < inputs.size(); ++i) in[i] = place(operation.inputs[i], inputs[i]);
  for (size_t i = 0; i < before.size(); ++i) {
    holder.push_back(memory.size());
    out.push_back(place(operation.outputs[i], before[i]));
    for (const size_t slot : overwritable_inputs(operation.op, i)) {
      if (!in_place || operation.inputs[slot] != operation.outputs[i]) continue;
      holder[i] = slot;
      out[i] = in[slot];
    }
  }
  const Guarded workspace(backend, kernel.workspace_bytes);
  kernel.launch({in, out, workspace.data()});

  workspace.content();
  std::vector<Values> results;
  results.reserve(before.size());
  for (size_t i = 0; i < before.size(); ++i) {
    results.push_back(decode(memory[holder[i]].content(), operation.outputs[i].dtype));
  }
  return results;
}

Values rounded(const Values& values, DType dtype) { return decode(encode(values, dtype), dtype); }

std::vector<Values> expected(Operation operation, std::vector<Values> inputs,
                             const std::vector<Values>& before) {
  if (std::holds_alternative<op::Conv>(operation.op) ||
      std::holds_alternative<op::ConvInputGrad>(operation.op)) {
    inputs[1] = rounded(inputs[1], operation.inputs[0].dtype);
  }
  for (auto* types : {&operation.inputs, &operation.outputs}) {
    for (TensorType& type : *types) {
      if (type.dtype == DType::f32 || type.dtype == DType::bf16) type.dtype = DType::f64;
    }
  }
  return launch(*make_reference_backend(), operation, inputs, before);
}

double largest_finite(const Values& values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

/// A sum may cancel to nearly nothing, so its error is judged by the size of its terms too.
double scale_of(const Operation& operation, const std::vector<Values>& inputs, const Values& want) {
  const bool is_sum = std::holds_alternative<op::Reduce>(operation.op);
  return std::max(largest_finite(want), is_sum ? largest_finite(inputs[0]) : 0);
}

void check(Backend& backend, Sketch& sketch) {
  std::map<int, Values> known;
  for (const auto& [variable, values] : sketch.inputs) {
    known[sketch.graph.read(*variable).id] = rounded(values, variable->type.dtype);
  }
  const auto values_of = [&](const std::vector<Tensor>& tensors) {
    std::vector<Values> values;
    values.reserve(tensors.size());
    for (const Tensor tensor : tensors) values.push_back(known[tensor.id]);
    return values;
  };
  for (const Node& node : sketch.graph.nodes()) {
    const Operation operation = describe(node);
    const auto inputs = values_of(node.inputs);
    const auto before = values_of(node.outputs);
    const auto want = expected(operation, inputs, before);
    const auto got = launch(backend, operation, inputs, before);
    const auto got_in_place = launch(backend, operation, inputs, before, true);
    for (size_t i = 0; i < want.size(); ++i) {
      const TensorType& type = operation.outputs[i];
      SCOPED_TRACE(fmt::format("{}, output {}: {}", name_of(node.op), i, to_string(type)));
      EXPECT_LE(distance(got[i], want[i]),
                tolerance(type.dtype) * scale_of(operation, inputs, want[i]));
      EXPECT_EQ(distance(got[i], got_in_place[i]), 0);
      known[node.outputs[i].id] = rounded(want[i], type.dtype);
    }
  }
}

class Conformance : public testing::TestWithParam<Precision> {};

TEST_P(Conformance, CpuOperationsMatchTheReference) {
  const auto backend = make_cpu_backend();
  std::set<size_t> operations;
  for (const Example& example : examples()) {
    SCOPED_TRACE(example.name + " on " + backend->description());
    Sketch sketch(GetParam());
    sketch.differentiate(example.build(sketch));
    check(*backend, sketch);
    for (const Node& node : sketch.graph.nodes()) operations.insert(node.op.index());
  }
  EXPECT_EQ(operations.size(), std::variant_size_v<Op>) << "an operation has no example";
}

INSTANTIATE_TEST_SUITE_P(Backends, Conformance, testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace passl::test
