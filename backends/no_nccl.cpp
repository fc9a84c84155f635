// Takes the place of cuda/nccl.cpp in a build without NCCL.

#include "backends/gpu.h"
#include "core/support/error.h"

namespace passl {

std::unique_ptr<Communicator> make_nccl_communicator(ProcessGroup& /*process_group*/,
                                                     Backend& /*backend*/) {
  reject("several GPUs need NCCL, which this program was built without. Install it, and rebuild.");
}

std::string nccl_version() { return ""; }

}  // namespace passl
