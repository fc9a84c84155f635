#include "backends/cpu/parallel.h"

#include <cstdlib>

#include <omp.h>

#include "backends/backends.h"
#include "core/support/allowance.h"

namespace passl {
namespace {

bool has_users_thread_count() { return std::getenv("OMP_NUM_THREADS") != nullptr; }

}  // namespace

// OpenMP keeps the number for each calling thread, and starts each at the number of cores.
int cpu_thread_count() {
  static const int most = has_users_thread_count() ? INT_MAX : allowance().cores;
  if (omp_get_max_threads() > most) omp_set_num_threads(most);
  return omp_get_max_threads();
}

void share_cores_among(int processes, int processes_on_node) {
  if (has_users_thread_count()) return;
  const int allowed = allowance().cores / std::max(processes, processes_on_node);
  omp_set_num_threads(std::max(1, std::min(omp_get_num_procs() / processes, allowed)));
}

bool cpu::adds_beside_multiplying() {
#ifdef __x86_64__
  return isa() >= Isa::avx512 && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

void cpu::split_among_threads(int64_t count, void (*run)(const void*, int64_t, int64_t),
                              const void* context) {
  if (count <= 1 || omp_in_parallel() != 0) return run(context, 0, count);
#pragma omp parallel default(none) firstprivate(count, run, context) num_threads(cpu_thread_count())
  {
    const int64_t threads = omp_get_num_threads();
    const int64_t thread = omp_get_thread_num();
    run(context, count * thread / threads, count * (thread + 1) / threads);
  }
}

}  // namespace passl
