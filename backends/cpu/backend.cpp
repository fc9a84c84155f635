// The CPU back end, which dispatches each operation to its kernel in this folder.

#include <array>

#include <omp.h>

#include "backends/backends.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "backends/host_backend.h"
#include "core/operations/visit.h"
#include "core/support/text.h"

namespace passl {
namespace {

class CpuBackend : public HostBackend {
 public:
  std::string description() const override {
    constexpr std::array kNames{"baseline instructions", "AVX2", "AVX-512", "AVX-512 BF16", "AMX"};
    return fmt::format("cpu ({}, {})", kNames.at(static_cast<size_t>(cpu::isa())),
                       counted(cpu_thread_count(), "thread"));
  }

  Kernel prepare(const Operation& operation) override {
    admit(operation);
    return visit(operation.op, [&](const auto& op) { return cpu::prepare(op, operation); });
  }

  std::optional<Kernel> prepare_folded(const Operation& conv, const Operation& norm) override {
    admit(conv);
    return cpu::prepare_folded(conv, *norm.op.as<op::FrozenNorm>());
  }

 private:
  static void admit(const Operation& operation) {
    for (const TensorType& type : operation.inputs) {
      require(type.dtype != DType::f64, "fp64 needs the reference back end");
    }
    cpu_thread_count();  // oneDNN asks OpenMP, which must know the limit by then
  }
};

/// While this lives, the kernels that the calling thread prepares or launches use no other thread.
struct OneThread {
  OneThread() { omp_set_num_threads(1); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread() { omp_set_num_threads(before); }

  int before = omp_get_max_threads();
};

class SerialBackend final : public CpuBackend {
 public:
  Kernel prepare(const Operation& operation) override {
    const OneThread alone;
    return on_one_thread(CpuBackend::prepare(operation));
  }

  std::optional<Kernel> prepare_folded(const Operation& conv, const Operation& norm) override {
    const OneThread alone;
    const std::optional<Kernel> kernel = CpuBackend::prepare_folded(conv, norm);
    return kernel ? on_one_thread(*kernel) : kernel;
  }

 private:
  static Kernel on_one_thread(const Kernel& kernel) {
    return {[launch = kernel.launch](const Arguments& args) {
              const OneThread alone;
              launch(args);
            },
            kernel.workspace_bytes};
  }
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }
std::unique_ptr<Backend> make_serial_cpu_backend() { return std::make_unique<SerialBackend>(); }

bool cpu_has_bf16() { return cpu::isa() >= cpu::Isa::avx512_bf16; }

}  // namespace passl
