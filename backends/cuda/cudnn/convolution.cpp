#include "backends/cuda/cudnn/convolution.h"

#include "backends/cuda/cudnn/conv_planner.h"
#include "backends/cuda/kernels/kernels.h"
#include "core/operations/convolution.h"

namespace passl::cuda {
namespace {

/// Given the three channels of a stem, cuDNN would pad them itself or fall back to a slow engine.
int64_t padded_channels(const TensorType& x) {
  return padded_for_tensor_cores(x.columns(), x.dtype);
}

/// Adapts an operand that cuDNN may need in another type, or with more channels, than the graph has
/// it. Such an operand is converted through a buffer in the workspace.
class Adapter {
 public:
  enum Role : uint8_t { input, output };

  Adapter(Role role, const TensorType& operand, DType dtype, int64_t channels, size_t offset,
          const Device& device)
      : cudnn_type_{dtype, operand.shape}, offset_(offset) {
    cudnn_type_.shape.back() = channels;
    if (cudnn_type_ == operand) return;
    convert_ = role == input ? converter(operand, cudnn_type_, device)
                             : converter(cudnn_type_, operand, device);
  }

  const TensorType& type() const { return cudnn_type_; }
  size_t end() const { return offset_ + (convert_ ? aligned(cudnn_type_.bytes()) : 0); }

  /// Returns the address at which cuDNN reads or writes the graph's `operand`.
  std::byte* address(std::byte* operand, const Arguments& args) const {
    return convert_ ? args.workspace + offset_ : operand;
  }
  std::byte* convert_input(std::byte* operand, const Arguments& args) const {
    if (convert_) convert_(operand, address(operand, args));
    return address(operand, args);
  }
  void convert_output(std::byte* operand, const Arguments& args) const {
    if (convert_) convert_(address(operand, args), operand);
  }

 private:
  TensorType cudnn_type_;
  size_t offset_;
  Converter convert_;
};

}  // namespace

Kernel prepare(const op::Conv& op, const Operation& operation, const Device& device,
               ConvPlanner& planner) {
  const TensorType& in = operation.inputs[0];
  const Adapter x(Adapter::input, in, in.dtype, padded_channels(in), 0, device);
  const Adapter weight(Adapter::input, operation.inputs[1], in.dtype, padded_channels(in), x.end(),
                       device);
  const ConvPlan& plan = planner.plan({.direction = ConvProblem::forward,
                                       .conv = op,
                                       .x = x.type(),
                                       .weight = weight.type(),
                                       .y = operation.outputs[0]});
  return {[x, weight, &plan](const Arguments& args) {
            const std::byte* images = x.convert_input(args.inputs[0], args);
            plan.run(images, weight.convert_input(args.inputs[1], args), args.outputs[0],
                     args.workspace + weight.end());
          },
          weight.end() + plan.workspace_bytes()};
}

Kernel prepare(const op::ConvInputGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner) {
  const TensorType& dx = operation.outputs[0];
  const Adapter weight(Adapter::input, operation.inputs[1], dx.dtype, dx.columns(), 0, device);
  const ConvPlan& plan = planner.plan({.direction = ConvProblem::input_gradient,
                                       .conv = op.conv,
                                       .x = dx,
                                       .weight = weight.type(),
                                       .y = operation.inputs[0]});
  return {[weight, &plan](const Arguments& args) {
            plan.run(args.outputs[0], weight.convert_input(args.inputs[1], args), args.inputs[0],
                     args.workspace + weight.end());
          },
          weight.end() + plan.workspace_bytes()};
}

// cuDNN's precompiled engines cannot write an fp32 gradient from 16-bit factors. They sum in fp32
// and round once, and the result is widened here.
Kernel prepare(const op::ConvWeightGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner) {
  const TensorType& in = operation.inputs[0];
  const Adapter x(Adapter::input, in, in.dtype, padded_channels(in), 0, device);
  const Adapter dweight(Adapter::output, operation.outputs[0], in.dtype, padded_channels(in),
                        x.end(), device);
  const ConvPlan& plan = planner.plan({.direction = ConvProblem::weight_gradient,
                                       .conv = op.conv,
                                       .x = x.type(),
                                       .weight = dweight.type(),
                                       .y = operation.inputs[1]});
  return {[x, dweight, &plan](const Arguments& args) {
            plan.run(x.convert_input(args.inputs[0], args), dweight.address(args.outputs[0], args),
                     args.inputs[1], args.workspace + dweight.end());
            dweight.convert_output(args.outputs[0], args);
          },
          dweight.end() + plan.workspace_bytes()};
}

}  // namespace passl::cuda
