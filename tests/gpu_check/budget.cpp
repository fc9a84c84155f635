#include "tests/gpu_check/budget.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "backends/cuda/slabs.h"
#include "core/operations/convolution.h"
#include "core/operations/norm.h"
#include "tests/gpu_check/resnet50.h"

namespace passl::test {
namespace {

double bytes_of(const TensorType& type) { return static_cast<double>(type.bytes()); }

/// Adds the copy through which cuDNN reads or writes an operand, if it needs one.
void add_conversion(Cost& cost, const TensorType& operand, DType dtype) {
  TensorType copy{dtype, operand.shape};
  copy.shape.back() = cuda::padded_for_tensor_cores(operand.columns(), dtype);
  if (copy == operand) return;
  cost.bytes += 2 * bytes_of(copy);
  ++cost.launches;
}

/// Returns what the second pass of batch-norm, or of its gradient, reads again.
double bytes_read_again(const Operation& operation) {
  const auto& in = operation.inputs;
  if (operation.op.is<op::BatchNorm>()) return bytes_of(in[0]);
  using Slot = op::BatchNormGrad;
  return 2 * bytes_of(in[Slot::x]) + (in[Slot::y].present() ? 0 : bytes_of(in[Slot::more_dy]));
}

}  // namespace

Cost::Cost(const Operation& operation, const cuda::Device& device) {
  const Op& op = operation.op;
  const auto& in = operation.inputs;
  for (const TensorType& type : in) bytes += bytes_of(type);
  for (const TensorType& type : operation.outputs) bytes += bytes_of(type);
  flops = 2 * static_cast<double>(op.traits().multiplications(operation));

  if (op.is<op::BatchNorm>() || op.is<op::BatchNormGrad>()) {
    const auto slabs = static_cast<int>(cuda::slabs_of(operation, device).size());
    if (slabs == 0) bytes += bytes_read_again(operation);
    launches += 2 * std::max(slabs, 1);
  } else if (name_of(op).starts_with("Conv")) {
    if (!op.is<op::ConvInputGrad>()) add_conversion(*this, in[0], in[0].dtype);
    add_conversion(*this, op.is<op::ConvWeightGrad>() ? operation.outputs[0] : in[1], in[0].dtype);
  }
}

void print_budget() {
  // What an H100 sustains, below its peaks of 3.35 TB/s and, in dense bf16, 989 TFLOP/s.
  constexpr double kBytesPerSecond = 2.7e12;
  constexpr double kTensorFlops = 600e12;
  constexpr double kPlainFlops = 40e12;
  constexpr double kLaunchSeconds = 3e-6;
  struct Line {
    int count = 0, launches = 0;
    double bytes = 0, flops = 0, seconds = 0;
  };
  constexpr int64_t kBatch = 256;
  const std::vector<Operation> step = Resnet50Moco(kBatch, 224, Precision::bf16).operations();
  const auto lines_for = [&](int64_t cache_bytes) {
    std::map<std::string, Line> lines;
    for (const Operation& operation : step) {
      const Cost cost(operation, {0, nullptr, 132, cache_bytes});
      const double rate = operation.inputs[0].dtype == DType::bf16 ? kTensorFlops : kPlainFlops;
      const std::string name(name_of(operation.op));
      const bool is_major = name.starts_with("Conv") || name.starts_with("BatchNorm");
      for (Line* line : {&lines[is_major ? name : "other"], &lines["total"]}) {
        ++line->count;
        line->launches += cost.launches;
        line->bytes += cost.bytes;
        line->flops += cost.flops;
        line->seconds += std::max(cost.bytes / kBytesPerSecond, cost.flops / rate) +
                         cost.launches * kLaunchSeconds;
      }
    }
    return lines;
  };
  const auto print = [](std::string_view name, const Line& line) {
    fmt::print("  {:16}{:4} operations {:5} launches {:6.1f} GB {:5.2f} TFLOP {:5.1f} ms\n", name,
               line.count, line.launches, line.bytes / 1e9, line.flops / 1e12, line.seconds * 1e3);
  };
  fmt::print("an estimate for one MoCo v2 step of ResNet-50 in bf16, batch {}, on an H100\n",
             kBatch);
  const auto lines = lines_for(50 << 20);
  for (const auto& [name, line] : lines) print(name, line);
  fmt::print("  {:.0f} images/s\n", kBatch / lines.at("total").seconds);
  print("without slabs", lines_for(0).at("total"));
}

}  // namespace passl::test
