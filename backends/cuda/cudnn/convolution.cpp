#include "backends/cuda/cudnn/convolution.h"

#include "backends/cuda/kernels/kernels.h"
#include "core/operations/convolution.h"

namespace passl::cuda {
namespace {

/// Tensor cores read 16 bytes of channels at a time. Given a stem's three, cuDNN pads them itself
/// or falls back to a slow engine.
int64_t padded_channels(const TensorType& x) {
  const auto unit = static_cast<int64_t>(16 / size_of(x.dtype));
  return ceil_div(x.columns(), unit) * unit;
}

/// An operand that cuDNN may need in another type, or with more channels, than the graph's. It then
/// passes through the workspace.
class Adapter {
 public:
  enum Role : uint8_t { input, output };

  Adapter(Role role, const TensorType& ours, DType dtype, int64_t channels, size_t offset,
          const Device& device)
      : theirs_{dtype, ours.shape}, offset_(offset) {
    theirs_.shape.back() = channels;
    if (theirs_ == ours) return;
    convert_ = role == input ? converter(ours, theirs_, device) : converter(theirs_, ours, device);
  }

  const TensorType& type() const { return theirs_; }
  size_t end() const { return offset_ + (convert_ ? aligned(theirs_.bytes()) : 0); }

  /// Where cuDNN finds or leaves the operand that the graph has at `ours`.
  std::byte* place(std::byte* ours, const Arguments& args) const {
    return convert_ ? args.workspace + offset_ : ours;
  }
  std::byte* bring(std::byte* ours, const Arguments& args) const {
    if (convert_) convert_(ours, place(ours, args));
    return place(ours, args);
  }
  void deliver(std::byte* ours, const Arguments& args) const {
    if (convert_) convert_(place(ours, args), ours);
  }

 private:
  TensorType theirs_;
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
  const ConvPlan& plan =
      planner.plan({ConvProblem::forward, op, x.type(), weight.type(), operation.outputs[0]});
  return {[x, weight, &plan](const Arguments& args) {
            const std::byte* images = x.bring(args.inputs[0], args);
            plan.run(images, weight.bring(args.inputs[1], args), args.outputs[0],
                     args.workspace + weight.end());
          },
          weight.end() + plan.workspace_bytes()};
}

Kernel prepare(const op::ConvInputGrad& op, const Operation& operation, const Device& device,
               ConvPlanner& planner) {
  const TensorType& dx = operation.outputs[0];
  const Adapter weight(Adapter::input, operation.inputs[1], dx.dtype, dx.columns(), 0, device);
  const ConvPlan& plan =
      planner.plan({ConvProblem::input_gradient, op.conv, dx, weight.type(), operation.inputs[0]});
  return {[weight, &plan](const Arguments& args) {
            plan.run(args.outputs[0], weight.bring(args.inputs[1], args), args.inputs[0],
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
  const ConvPlan& plan = planner.plan(
      {ConvProblem::weight_gradient, op.conv, x.type(), dweight.type(), operation.inputs[1]});
  return {[x, dweight, &plan](const Arguments& args) {
            plan.run(x.bring(args.inputs[0], args), dweight.place(args.outputs[0], args),
                     args.inputs[1], args.workspace + dweight.end());
            dweight.deliver(args.outputs[0], args);
          },
          dweight.end() + plan.workspace_bytes()};
}

}  // namespace passl::cuda
