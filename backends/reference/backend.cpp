// The reference back end, which runs the definitions in operations.h on one thread.

#include "backends/backends.h"
#include "backends/host_backend.h"
#include "backends/reference/operations.h"
#include "core/operations/visit.h"
#include "core/support/error.h"

namespace passl {
namespace {

class ReferenceBackend final : public HostBackend {
 public:
  std::string description() const override { return "cpu (float64 reference, 1 thread)"; }

  Kernel prepare(const Operation& operation) override {
    for (const auto* operands : {&operation.inputs, &operation.outputs}) {
      for (const TensorType& type : *operands) {
        require(type.dtype != DType::f32 && type.dtype != DType::bf16,
                "the reference back end cannot run {} on {}", name_of(operation.op),
                to_string(type));
      }
    }
    return visit(operation.op, [&](const auto& op) -> Kernel {
      return {[op, operation](const Arguments& arguments) {
        reference::run(op, {operation, arguments});
      }};
    });
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace passl
