#pragma once

#include <memory>
#include <string>

#include "backends/backends.h"
#include "core/distributed/communicator.h"
#include "recipe/device_choice.h"

namespace passl {

/// The back end for the `nth` process on this machine.
std::unique_ptr<Backend> make_backend(const DeviceChoice& choice, int nth = 0);
/// On the CPU.
std::unique_ptr<Backend> make_backend(Precision precision);

struct Device {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Communicator> communicator;  // none for a process group of one
};

/// Each rank of a node takes its own GPU. All ranks must call it together.
Device open_device(const DeviceChoice& choice, ProcessGroup& process_group);

/// The two halves of that. The second gives none for a process group of one.
std::unique_ptr<Backend> open_backend(const DeviceChoice& choice, ProcessGroup& process_group);
std::unique_ptr<Communicator> connect(const DeviceChoice& choice, ProcessGroup& process_group,
                                      Backend& backend);

/// For a parameter server's shards.
std::unique_ptr<Backend> make_server_backend(DType dtype);

/// What `--device` and `--precision` mean. They follow the rules of a recipe's keys.
DeviceChoice choose_device(const std::string& device, Precision precision);

}  // namespace passl
