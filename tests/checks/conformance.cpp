#include "tests/checks/conformance.h"

#include <algorithm>
#include <cmath>

#include "backends/backends.h"
#include "core/operations/color_augment.h"
#include "core/operations/convolution.h"
#include "core/operations/linear.h"
#include "core/operations/matrices.h"
#include "core/operations/tokens.h"
#include "core/support/error.h"
#include "tests/checks/numbers.h"

namespace passl::test {
namespace {

/// Returns the largest error allowed in an element, as a fraction of the tensor's largest value.
double tolerance(const Operation& operation, size_t output, const Leeway& leeway) {
  const bool is_rounded = leeway.rounds_weight_gradients && operation.op.is<op::ConvWeightGrad>();
  // The gradient of a linear layer's products is rounded before it meets x.
  const bool has_rounded_factor =
      operation.op.is<op::LinearGrad>() && output == op::LinearGrad::dweight;
  // Rotated queries and keys are rounded before they meet, and their gradients before they turn
  // back.
  const bool rotates = (operation.op.is<op::Attention>() || operation.op.is<op::AttentionGrad>()) &&
                       operation.inputs[op::Attention::cosines].present();
  const double factor = rotates && operation.op.is<op::AttentionGrad>() ? 2 : 1;
  const DType dtype = is_rounded || has_rounded_factor || rotates ? operation.inputs[0].dtype
                                                                  : operation.outputs[output].dtype;
  if (operation.op.is<op::ColorAugment>()) return 1.5 / 255;  // a half may round either way
  if (dtype == DType::bf16) return factor * 0x1p-7;           // two roundings
  if (dtype == DType::f16) return factor * 0x1p-10;
  return dtype == DType::f32 ? leeway.fp32 : 0;
}

/// Device memory that starts full of NaN patterns, with a margin on both sides that must stay
/// unchanged.
class Guarded {
 public:
  Guarded(Backend& backend, size_t bytes, size_t margin)
      : backend_(&backend),
        bytes_(bytes),
        margin_(margin),
        memory_(backend.allocate(bytes + 2 * margin)) {
    backend.upload(memory_.get(), std::vector(bytes + 2 * margin, kFilling));
  }

  std::byte* data() const { return memory_.get() + margin_; }

  std::vector<std::byte> content() const {
    std::vector<std::byte> all(bytes_ + 2 * margin_);
    backend_->download(all, memory_.get());
    for (const auto edge : {std::span(all).first(margin_), std::span(all).last(margin_)}) {
      if (std::ranges::count(edge, kFilling) != std::ssize(edge)) fail("it wrote out of bounds");
    }
    return {all.begin() + margin_, all.end() - margin_};
  }

 private:
  static constexpr std::byte kFilling{0xFF};

  Backend* backend_;
  size_t bytes_;
  size_t margin_;
  Buffer memory_;
};

/// `before` is what each output holds at first, if anything. With `in_place`, outputs take over the
/// inputs that the planner may give them.
std::vector<Values> launch(Backend& backend, size_t margin, const Operation& operation,
                           const std::vector<Values>& inputs, const std::vector<Values>& before,
                           bool in_place = false) {
  const Kernel kernel = backend.prepare(operation);
  std::vector<Guarded> memory;
  const auto place = [&](const TensorType& type, const Values& values) {
    std::byte* address = memory.emplace_back(backend, type.bytes(), margin).data();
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
  const Guarded workspace(backend, kernel.workspace_bytes, margin);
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
  if (operation.op.is<op::Conv>() || operation.op.is<op::ConvInputGrad>() ||
      operation.op.is<op::Linear>() || operation.op.is<op::LinearGrad>()) {
    inputs[1] = rounded(inputs[1], operation.inputs[0].dtype);
  }
  for (auto* types : {&operation.inputs, &operation.outputs}) {
    for (TensorType& type : *types) {
      if (type.dtype == DType::f32 || size_of(type.dtype) == 2) type.dtype = DType::f64;
    }
  }
  return launch(*make_reference_backend(), kAlignment, operation, inputs, before);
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
  if (operation.op.is<op::ColorAugment>()) return 255;
  const bool is_sum = operation.op.is<op::Reduce>();
  return std::max(largest_finite(want), is_sum ? largest_finite(inputs[0]) : 0);
}

}  // namespace

void Conformity::check(const Example& example, Precision precision) {
  Sketch sketch(precision);
  sketch.differentiate(example.build(sketch));
  std::map<int, Values> known;
  for (const auto& [variable, values] : sketch.inputs) {
    known[sketch.graph.read(*variable).id] = rounded(values, variable->type.dtype);
  }
  for (int id = 0; id < std::ssize(sketch.graph.values()); ++id) {
    known.try_emplace(id, sketch.graph.values()[id].constant);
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
    for (size_t i = 0; i < want.size(); ++i) {
      known[node.outputs[i].id] = rounded(want[i], operation.outputs[i].dtype);
    }
    double& worst = worst_[std::string(name_of(node.op))];
    try {
      const auto got = launch(backend_, leeway_.margin, operation, inputs, before);
      const auto again = launch(backend_, leeway_.margin, operation, inputs, before, true);
      for (size_t i = 0; i < want.size(); ++i) {
        const double error = distance(got[i], want[i]);
        const double limit =
            tolerance(operation, i, leeway_) * scale_of(operation, inputs, want[i]);
        if (error > 0) worst = std::max(worst, error / limit);
        if (error > limit) fail("output {} is off by {:.3g}, beyond {:.3g}", i, error, limit);
        if (distance(got[i], again[i]) > 0) fail("output {} differs when run again in place", i);
      }
    } catch (const std::runtime_error& error) {
      faults_.push_back(fmt::format("{} in {}, {}: {}", example.name, name_of(precision),
                                    name_of(node.op), error.what()));
    }
  }
}

}  // namespace passl::test
