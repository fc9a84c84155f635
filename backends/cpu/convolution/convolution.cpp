#include "backends/cpu/convolution/convolution.h"

#include <array>

#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/operations/convolution.h"
#include "core/operations/elementwise.h"
#include "core/operations/matrices.h"

namespace passl::cpu {
namespace {

/// The operands of the problem's kernel.
Operation operands(const Convolution& p, const Op& op) {
  if (p.unknown == Unknown::y) return {op, {p.x, p.weight}, {p.y}};
  if (p.unknown == Unknown::x) return {op, {p.y, p.weight}, {p.x}};
  return {op, {p.x, p.y}, {p.weight}};
}

/// For a linear layer, a plain matrix product is about twice as fast as a 1x1 convolution.
Kernel linear_kernel(const Convolution& problem) {
  if (problem.unknown != Unknown::weight) {
    const op::MatMul product{.transpose_b = problem.unknown == Unknown::y};
    return prepare(product, operands(problem, product));
  }
  const op::MatMul product{.transpose_a = true};
  return {[multiply = prepare(product, {product, {problem.y, problem.x}, {problem.weight}})](
              const Arguments& args) {
    const std::array swapped{args.inputs[1], args.inputs[0]};
    multiply.launch({swapped, args.outputs, nullptr});
  }};
}

/// The choice follows from the shapes and the instruction set, never from a timing, so that runs
/// repeat.
Kernel fp32_kernel(const Convolution& problem) {
  if (problem.x.shape.size() == 2) return linear_kernel(problem);
  if (suits_winograd(problem)) return winograd_convolution(problem);

  return suits_packing(problem) ? packed_convolution(problem) : onednn_convolution(problem);
}

/// Copies to fp32 what a bf16 instruction would see.
void widen(const TensorType& type, const Arguments& args, size_t slot, float* wide) {
  if (type.dtype == DType::bf16) {
    const auto* values = args.in<BFloat16>(slot);
    for_each_element(type.elements(), [=](int64_t i) { wide[i] = to_float(values[i]); });
  } else {
    const auto* values = args.in<float>(slot);
    for_each_element(type.elements(),
                     [=](int64_t i) { wide[i] = to_float(from_float<BFloat16>(values[i])); });
  }
}

/// bf16 by way of fp32 arithmetic. Products of bf16 numbers are exact in fp32, which is also what
/// the hardware sums in, so a bf16 recipe means the same on a processor that lacks it.
Kernel widened_kernel(Convolution problem) {
  const Operation narrow = operands(problem, problem.conv);
  problem.x.dtype = problem.y.dtype = DType::f32;
  const Operation wide = operands(problem, problem.conv);
  const Kernel inner = fp32_kernel(problem);
  const bool rounds = problem.unknown != Unknown::weight;
  const Kernel round = prepare(op::Cast{}, {op::Cast{}, wide.outputs, narrow.outputs});

  const size_t second = aligned(wide.inputs[0].bytes());
  const size_t result = second + aligned(wide.inputs[1].bytes());
  const size_t rest = result + (rounds ? aligned(wide.outputs[0].bytes()) : 0);
  return {[=](const Arguments& args) {
            widen(narrow.inputs[0], args, 0, args.scratch<float>());
            widen(narrow.inputs[1], args, 1, args.scratch<float>(second));
            const std::array inputs{args.workspace, args.workspace + second};
            const std::array outputs{rounds ? args.workspace + result : args.outputs[0]};
            inner.launch({inputs, outputs, args.workspace + rest});
            if (rounds) round.launch({outputs, args.outputs, nullptr});
          },
          rest + inner.workspace_bytes};
}

/// Winograd's products are fp32, and so must make up for half the speed of bf16's. With few
/// channels its transforms take too long for that, and AMX is out of its reach.
bool winograd_beats_bf16(const Convolution& problem) {
  const int64_t channels = std::min(problem.x.columns(), problem.y.columns());
  return isa() < Isa::avx512_bf16 ||
         (isa() != Isa::amx && channels >= (problem.unknown == Unknown::weight ? 32 : 64));
}

Kernel choose_kernel(const Convolution& problem) {
  if (problem.x.dtype == DType::f32) return fp32_kernel(problem);
  if (problem.x.shape.size() == 2) return widened_kernel(problem);
  if (suits_winograd(problem) && winograd_beats_bf16(problem)) return winograd_convolution(problem);
  if (isa() < Isa::avx512_bf16 || is_unsafe_in_onednn(problem)) return widened_kernel(problem);

  return isa() != Isa::amx && suits_packing(problem) ? packed_convolution(problem)
                                                     : onednn_convolution(problem);
}

}  // namespace

Kernel prepare(const op::Conv& op, const Operation& operation) {
  return choose_kernel(
      {Unknown::y, op, operation.inputs[0], operation.inputs[1], operation.outputs[0]});
}

Kernel prepare(const op::ConvInputGrad& op, const Operation& operation) {
  return choose_kernel(
      {Unknown::x, op.conv, operation.outputs[0], operation.inputs[1], operation.inputs[0]});
}

Kernel prepare(const op::ConvWeightGrad& op, const Operation& operation) {
  return choose_kernel(
      {Unknown::weight, op.conv, operation.inputs[0], operation.outputs[0], operation.inputs[1]});
}

}  // namespace passl::cpu
