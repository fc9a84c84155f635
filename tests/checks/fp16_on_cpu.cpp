#include "tests/checks/fp16_on_cpu.h"

#include <algorithm>

#include "backends/backends.h"
#include "backends/host_backend.h"
#include "core/graph/float16.h"
#include "core/operations/convolution.h"

namespace passl::test {
namespace {

/// An operand that the CPU's kernel gets as an fp32 copy in the workspace.
struct Copy {
  bool is_output;
  size_t slot;
  TensorType type;  // of the original: fp16, or weights that a convolution would round to that
  size_t offset;

  void widen(const std::byte* original, float* wide) const {
    const auto* floats = reinterpret_cast<const float*>(original);
    const auto* halves = reinterpret_cast<const Float16*>(original);
    for (int64_t i = 0, count = type.elements(); i < count; ++i)
      wide[i] = to_float(type.dtype == DType::f16 ? halves[i] : from_float<Float16>(floats[i]));
  }
};

class CpuWithFp16 final : public HostBackend {
 public:
  std::string description() const override { return cpu_->description(); }

  Kernel prepare(const Operation& operation) override {
    const bool rounds_weights =
        (operation.op.is<op::Conv>() || operation.op.is<op::ConvInputGrad>()) &&
        operation.inputs[0].dtype == DType::f16;
    Operation wide = operation;
    std::vector<Copy> copies;
    size_t end = 0;
    for (const bool is_output : {false, true}) {
      std::vector<TensorType>& types = is_output ? wide.outputs : wide.inputs;
      for (size_t slot = 0; slot < types.size(); ++slot) {
        if (types[slot].dtype != DType::f16 && !rounds_weights) continue;
        copies.push_back({is_output, slot, types[slot], end});
        types[slot].dtype = DType::f32;
        end += aligned(types[slot].bytes());
      }
    }
    const Kernel inner = cpu_->prepare(wide);
    return {[=](const Arguments& args) {
              std::vector inputs(args.inputs.begin(), args.inputs.end());
              std::vector outputs(args.outputs.begin(), args.outputs.end());
              for (const Copy& copy : copies) {  // outputs too, since a kernel may write only part
                std::byte*& address = (copy.is_output ? outputs : inputs)[copy.slot];
                copy.widen(address, args.scratch<float>(copy.offset));
                address = args.workspace + copy.offset;
              }
              inner.launch({inputs, outputs, args.workspace + end});
              for (const Copy& copy : copies) {
                if (!copy.is_output) continue;
                const auto* first = args.scratch<float>(copy.offset);
                std::transform(first, first + copy.type.elements(), args.out<Float16>(copy.slot),
                               from_float<Float16>);
              }
            },
            end + inner.workspace_bytes};
  }

 private:
  std::unique_ptr<Backend> cpu_ = make_cpu_backend();
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend_with_fp16() { return std::make_unique<CpuWithFp16>(); }

}  // namespace passl::test
