#pragma once

// The back ends that compute on the host. gpu.h has the CUDA back end, and ranks.h has MPI.

#include <memory>

#include "core/runtime/backend.h"

namespace passl {

/// Makes the reference back end, whose plain float64 loops define what each operation means.
std::unique_ptr<Backend> make_reference_backend();

/// Makes the fast CPU back end, which runs oneDNN and our vectorised kernels on OpenMP threads, in
/// fp32 and bf16.
std::unique_ptr<Backend> make_cpu_backend();

/// Makes a CPU back end that computes on the calling thread alone, so that it can run beside a
/// trainer's threads.
std::unique_ptr<Backend> make_serial_cpu_backend();

/// Returns whether this processor has instructions that multiply bf16. Without them bf16 works, but
/// is no faster than fp32.
bool cpu_has_bf16();

/// Returns the number of threads that the CPU back end computes with. Unless OMP_NUM_THREADS is
/// set, it first lowers that to what the container or the Slurm job allows.
int cpu_thread_count();
/// Lowers that number to this process's share, unless OMP_NUM_THREADS is set. `processes` may run
/// on the same cores, and `processes_on_node` share what is allowed.
void share_cores_among(int processes, int processes_on_node = 1);

/// Returns the library's name and version, as in "oneDNN 2.6.3".
std::string cpu_library_version();

}  // namespace passl
