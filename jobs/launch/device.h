#pragma once

#include <memory>
#include <string>

#include "backends/backends.h"
#include "core/distributed/communicator.h"
#include "recipe/device_choice.h"

/// Opens the back ends and communicators that a choice of device stands for.
namespace passl {

/// Makes the back end for the `nth` process on this machine. Processes take the GPUs in turn.
std::unique_ptr<Backend> make_backend(const DeviceChoice& choice, int nth = 0);
/// Makes a back end on the CPU: the reference one for fp64, and otherwise the fast one.
std::unique_ptr<Backend> make_backend(Precision precision);
/// Makes the CPU back end for a parameter server's shards, each of which uses only its own thread.
std::unique_ptr<Backend> make_server_backend(DType dtype);

/// Makes this rank's back end. Each rank of a node takes its own GPU, and ranks that would share
/// one are refused. All ranks must call it.
std::unique_ptr<Backend> open_backend(const DeviceChoice& choice, ProcessGroup& process_group);
/// Connects the ranks' back ends, through NCCL on GPUs and through MPI on CPUs. The result is null
/// for a process group of one. All ranks must call it.
std::unique_ptr<Communicator> connect(const DeviceChoice& choice, ProcessGroup& process_group,
                                      Backend& backend);

/// Resolves `--device` and `--precision` by the rules for the recipe keys of the same names.
DeviceChoice choose_device(const std::string& device, Precision precision);

}  // namespace passl
