#include "jobs/launch/device.h"

#include <algorithm>

#include "backends/gpu.h"
#include "backends/ranks.h"
#include "core/support/error.h"
#include "jobs/output/console.h"
#include "recipe/composition.h"

namespace passl {

std::unique_ptr<Backend> make_backend(const DeviceChoice& choice, int nth) {
  if (choice.gpus.empty()) return make_backend(choice.precision);
  return make_cuda_backend(choice.gpus[nth % choice.gpus.size()], choice.gpu_settings);
}

std::unique_ptr<Backend> make_backend(Precision precision) {
  return precision == Precision::fp64 ? make_reference_backend() : make_cpu_backend();
}

std::unique_ptr<Backend> make_server_backend(DType dtype) {
  return dtype == DType::f64 ? make_reference_backend() : make_serial_cpu_backend();
}

std::unique_ptr<Backend> open_backend(const DeviceChoice& choice, ProcessGroup& process_group) {
  const int nth = process_group.place().rank_on_node;
  if (!choice.gpus.empty()) {
    const auto ids =
        process_group.all_gather(choice.gpus[nth % choice.gpus.size()].id, "the choice of GPUs");
    for (int rank = 0; rank < process_group.size(); ++rank) {
      const auto first = std::ranges::find(ids, ids[rank]) - ids.begin();
      if (first == rank) continue;
      reject(
          "ranks {} and {} would share one GPU. Start one rank for each GPU, or set device to cpu.",
          first, rank);
    }
  }
  std::unique_ptr<Backend> backend;
  process_group.run_and_share_errors("the opening of the devices",
                                     [&] { backend = make_backend(choice, nth); });
  return backend;
}

std::unique_ptr<Communicator> connect(const DeviceChoice& choice, ProcessGroup& process_group,
                                      Backend& backend) {
  if (process_group.size() == 1) return nullptr;
  return choice.gpus.empty() ? make_mpi_communicator(process_group)
                             : make_nccl_communicator(process_group, backend);
}

DeviceChoice choose_device(const std::string& device, Precision precision) {
  Setting given{Setting::map};
  apply(text_override("device", device, "--device"), given);
  apply(text_override("precision", std::string(name_of(precision)), "--precision"), given);
  Resolution resolution;
  Options root(given, resolution);
  DeviceChoice choice = read_device(root, given, cpu_has_bf16(), find_gpus);
  for (const Decision& decision : resolution.decisions) {
    if (!decision.automatic) console::warn(decision.reason);
  }
  return choice;
}

}  // namespace passl
