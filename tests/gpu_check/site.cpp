// Chooses the back end and the precision for the machine on which the check runs.

#include "backends/backends.h"
#include "tests/gpu_check/parts.h"

namespace passl::test {

std::unique_ptr<Backend> Site::backend(const GpuSettings& settings) const {
  if (!gpu) return make_cpu_backend();
  GpuSettings cached = settings;
  cached.engine_cache = work / "cache/passl/cudnn";  // which the programs share
  return make_cuda_backend(*gpu, cached);
}

Precision Site::precision() const {
  if (gpu ? gpu->has_bf16 : cpu_has_bf16()) return Precision::bf16;
  return gpu && gpu->has_fp16 ? Precision::fp16 : Precision::fp32;
}

std::vector<Precision> Site::precisions() const {
  std::vector<Precision> all{Precision::fp32};
  if (gpu && precision() == Precision::bf16) all.push_back(Precision::fp16);
  if (precision() != Precision::fp32) all.push_back(precision());
  return all;
}

}  // namespace passl::test
