#include <cstdlib>

#include <nlohmann/json.hpp>

#include "core/support/files.h"
#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {

// The descriptions come from the published figures of the H100 and the T4. If PASSL_CUDNN_DEVICE
// names a description that was read from a real GPU, that replaces the one of the same kind.
std::string description_of(const GpuModel& model) {
  const bool is_t4 = model.major < 8;
  if (const char* path = std::getenv("PASSL_CUDNN_DEVICE")) {
    std::string real = read_file(path);
    if ((nlohmann::json::parse(real).at("deviceVer") < 800) == is_t4) return real;
  }
  return nlohmann::json{{"deviceName", model.name},
                        {"deviceVer", 100 * model.major + 10 * model.minor},
                        {"driverVer", CUDART_VERSION},
                        {"cudaDeviceId", 0},
                        {"pciDeviceId", 0},
                        {"isTccDriver", 0},
                        {"supportCoopLaunch", 1},
                        {"multiProcessorCount", is_t4 ? 40 : 132},
                        {"smClockRateKHz", is_t4 ? 1'590'000 : 1'980'000},
                        {"memClockRateKHz", is_t4 ? 5'001'000 : 2'619'000},
                        {"memoryBusWidth", is_t4 ? 256 : 5120},
                        {"totalGlobalMem", (is_t4 ? t4() : GpuModel{}).memory},
                        {"l2CacheSize", (is_t4 ? 4 : 50) << 20},
                        {"warpSize", 32},
                        {"maxThreadsPerBlock", 1024},
                        {"maxThreadsPerSM", is_t4 ? 1024 : 2048},
                        {"maxCtasPerSM", is_t4 ? 16 : 32},
                        {"maxBlockSize", {1024, 1024, 64}},
                        {"maxGridSize", {INT32_MAX, 65535, 65535}},
                        {"regsPerBlock", 65536},
                        {"maxRegistersPerSM", 65536},
                        {"reservedSharedMemoryPerBlock", is_t4 ? 0 : 1024},
                        {"maxSharedMemoryPerBlock", 48 << 10},
                        {"maxSharedMemoryPerBlockOptin", (is_t4 ? 64 : 227) << 10}}
      .dump();
}

}  // namespace passl::test::gpu
