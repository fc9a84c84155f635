#include "backends/cpu/convolution/convolution.h"

#include <array>

#include "backends/arithmetic/norm.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/parallel.h"
#include "core/operations/convolution.h"
#include "core/operations/elementwise.h"
#include "core/operations/matrices.h"

namespace passl::cpu {
namespace {

/// Lists the problem's tensors as the inputs and the output of its kernel.
Operation operands(const Convolution& p, const Op& op) {
  if (p.direction == Direction::forward) return {op, {p.x, p.weight}, {p.y}};
  if (p.direction == Direction::input_gradient) return {op, {p.y, p.weight}, {p.x}};
  return {op, {p.x, p.y}, {p.weight}};
}

/// For a linear layer, a plain matrix product is about twice as fast as a 1x1 convolution.
Kernel linear_kernel(const Convolution& problem) {
  if (problem.direction != Direction::weight_gradient) {
    const op::MatMul product{.transpose_b = problem.direction == Direction::forward};
    return prepare(product, operands(problem, product));
  }
  const op::MatMul product{.transpose_a = true};
  return {[multiply = prepare(product, {product, {problem.y, problem.x}, {problem.weight}})](
              const Arguments& args) {
    const std::array swapped{args.inputs[1], args.inputs[0]};
    multiply.launch({swapped, args.outputs, nullptr});
  }};
}

Kernel choose_kernel(const Convolution& problem);

/// Copies an input to fp32, rounded to the bf16 values that a bf16 instruction would multiply.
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

/// Computes a bf16 convolution with fp32 arithmetic. Products of bf16 numbers are exact in fp32,
/// and bf16 hardware also sums in fp32, so a bf16 recipe means the same on a processor without that
/// hardware.
Kernel widened_kernel(Convolution problem) {
  const Operation narrow = operands(problem, problem.conv);
  problem.x.dtype = problem.y.dtype = DType::f32;
  const Operation wide = operands(problem, problem.conv);
  const Kernel inner = choose_kernel(problem);
  const bool rounds = problem.direction != Direction::weight_gradient;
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

/// Winograd's algorithm multiplies in fp32, at half the speed of bf16 instructions. It makes up for
/// that only if there are enough channels to amortise its transforms, and never against AMX.
bool winograd_beats_bf16(const Convolution& problem) {
  const int64_t channels = std::min(problem.x.columns(), problem.y.columns());
  return isa() < Isa::avx512_bf16 ||
         (isa() != Isa::amx &&
          channels >= (problem.direction == Direction::weight_gradient ? 32 : 64));
}

/// Returns one of our own kernels, unless oneDNN is the better choice.
std::optional<Kernel> own_kernel(const Convolution& problem) {
  if (problem.x.shape.size() == 2) return {};
  if (suits_sparsity(problem)) return sparse_convolution(problem);
  if (suits_winograd(problem) && (problem.x.dtype == DType::f32 || winograd_beats_bf16(problem)))
    return winograd_convolution(problem);
  if (suits_packing(problem)) return packed_convolution(problem);
  return {};
}

/// Chooses an algorithm from the shapes and the instruction set. It never times anything, so that
/// runs repeat bit for bit.
Kernel choose_kernel(const Convolution& problem) {
  if (const std::optional<Kernel> own = own_kernel(problem)) return *own;
  const bool is_linear = problem.x.shape.size() == 2;
  if (problem.x.dtype == DType::bf16 && (is_linear || isa() < Isa::avx512_bf16))
    return widened_kernel(problem);
  return is_linear ? linear_kernel(problem) : onednn_convolution(problem);
}

}  // namespace

std::optional<Kernel> prepare_folded(const Operation& conv, const op::FrozenNorm& norm) {
  const int64_t channels = conv.outputs[0].columns();
  if (channels % (2 * kPanel) != 0) return {};
  const std::optional<Kernel> kernel = own_kernel({.direction = Direction::forward,
                                                   .conv = *conv.op.as<op::Conv>(),
                                                   .x = conv.inputs[0],
                                                   .weight = conv.inputs[1],
                                                   .y = conv.outputs[0],
                                                   .norm = norm});
  if (!kernel) return {};
  const size_t gain_bytes = aligned(channels * sizeof(float));
  return Kernel{[=, launch = kernel->launch](const Arguments& args) {
                  using Slot = op::FrozenNorm;
                  const Arguments of_norm{args.inputs.subspan(1), {}};
                  for (int64_t c = 0; c < channels; ++c) {
                    args.scratch<float>()[c] =
                        of_norm.in<float>(Slot::scale)[c] *
                        arithmetic::inverse_deviation(of_norm.in<float>(Slot::variance)[c]);
                  }
                  const std::array inputs{args.inputs[0],
                                          args.inputs[1],
                                          args.workspace,
                                          of_norm.inputs[Slot::shift],
                                          of_norm.inputs[Slot::residual],
                                          of_norm.inputs[Slot::mean]};
                  launch({inputs, args.outputs, args.workspace + gain_bytes});
                },
                gain_bytes + kernel->workspace_bytes};
}

Kernel prepare(const op::Conv& op, const Operation& operation) {
  return choose_kernel({.direction = Direction::forward,
                        .conv = op,
                        .x = operation.inputs[0],
                        .weight = operation.inputs[1],
                        .y = operation.outputs[0]});
}

Kernel prepare(const op::ConvInputGrad& op, const Operation& operation) {
  return choose_kernel({.direction = Direction::input_gradient,
                        .conv = op.conv,
                        .x = operation.outputs[0],
                        .weight = operation.inputs[1],
                        .y = operation.inputs[0]});
}

Kernel prepare(const op::ConvWeightGrad& op, const Operation& operation) {
  return choose_kernel({.direction = Direction::weight_gradient,
                        .conv = op.conv,
                        .x = operation.inputs[0],
                        .weight = operation.outputs[0],
                        .y = operation.inputs[1]});
}

}  // namespace passl::cpu
