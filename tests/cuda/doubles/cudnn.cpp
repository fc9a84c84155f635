// The real cuDNN does all the planning, for a GPU that it knows from a description. Only the
// handle, which needs a GPU, and the execution of a plan are replaced.

#include <cstring>
#include <memory>

#include <dlfcn.h>

#include "backends/cuda/cudnn/descriptor.h"
#include "core/support/random.h"
#include "tests/cuda/doubles/machine.h"
#include "tests/cuda/doubles/planned_convolution.h"
#include "tests/cuda/doubles/planned_graph.h"

using namespace passl;
using namespace passl::test::gpu;

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

cudnnStatus_t set_device(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name) {
  static std::map<std::string, cuda::Descriptor*> devices;  // kept until the process ends
  const GpuModel& model = machine().gpus.at(current_gpu());
  cuda::Descriptor*& device = devices[model.name];
  if (device == nullptr) {
    const std::string text = description_of(model);
    device = new cuda::Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    device
        ->set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, text.c_str(),
              std::ssize(text) + 1)
        .finalize();
  }
  cudnnBackendDescriptor_t raw = device->get();
  return REAL(cudnnBackendSetAttribute)(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                        static_cast<const void*>(&raw));
}

/// What cannot be read back from a descriptor, or is slow to.
struct Notes {
  std::vector<int64_t> ids;
  std::vector<void*> addresses;
  void* workspace = nullptr;
  int64_t workspace_bytes = 0;
  std::shared_ptr<const PlannedConvolution> convolution;
  std::shared_ptr<const PlannedGraph> graph;
};
std::map<cudnnBackendDescriptor_t, Notes> notes;

cudnnStatus_t study(cudnnBackendDescriptor_t plan, Notes& found) {
  std::vector<char> json(1 << 20);
  int64_t count = 0;
  cudnnStatus_t status =
      REAL(cudnnBackendGetAttribute)(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                     CUDNN_TYPE_INT64, 1, &count, &found.workspace_bytes);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  status = REAL(cudnnBackendGetAttribute)(plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                          CUDNN_TYPE_CHAR, std::ssize(json), &count, json.data());
  if (status != CUDNN_STATUS_SUCCESS) return status;
  if (std::strstr(json.data(), "OPERATION_MATMUL") != nullptr) {
    found.graph = std::make_shared<PlannedGraph>(json.data());
  } else {
    found.convolution = std::make_shared<PlannedConvolution>(json.data());
  }
  return status;
}

}  // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void* arrayOfElements) {
  const Lock lock;
  if (attributeType == CUDNN_TYPE_HANDLE) {
    if (attributeName == cuda::kPlanHandle) {
      return set_device(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    }
    return attributeName == cuda::kGraphHandle ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
  }
  if (attributeName == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) {
    if (const auto status = set_device(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP)) return status;
  }
  const auto* integers = static_cast<const int64_t*>(arrayOfElements);
  const auto* addresses = static_cast<void* const*>(arrayOfElements);
  if (attributeName == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) {
    notes[descriptor].ids.assign(integers, integers + elementCount);
  } else if (attributeName == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) {
    notes[descriptor].addresses.assign(addresses, addresses + elementCount);
  } else if (attributeName == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) {
    notes[descriptor].workspace = *addresses;
  }
  return REAL(cudnnBackendSetAttribute)(descriptor, attributeName, attributeType, elementCount,
                                        arrayOfElements);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  const Lock lock;
  notes.erase(descriptor);
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  const Lock lock;
  if (machine().failing_convolutions-- > 0) return CUDNN_STATUS_EXECUTION_FAILED_CUDART;
  Notes& plan = notes[executionPlan];
  if (!plan.convolution && !plan.graph) {
    // The real one loads its kernel now, which may synchronise.
    if (forbid_in_capture("a plan's first run") != cudaSuccess)
      return CUDNN_STATUS_EXECUTION_FAILED;
    if (const cudnnStatus_t status = study(executionPlan, plan)) return status;
  }
  const Notes& pack = notes[variantPack];
  if (pack.ids.size() != pack.addresses.size()) return CUDNN_STATUS_BAD_PARAM;
  std::map<int64_t, void*> addresses;
  for (size_t i = 0; i < pack.ids.size(); ++i) addresses[pack.ids[i]] = pack.addresses[i];
  const auto scalars =
      plan.graph ? plan.graph->read_scalars(addresses) : std::map<int64_t, float>{};
  const auto work = [plan, addresses, scalars, workspace = pack.workspace] {
    check_device_range(workspace, plan.workspace_bytes);
    if (plan.workspace_bytes > 0) std::memset(workspace, 0xFF, plan.workspace_bytes);
    if (plan.graph) return plan.graph->run(addresses, scalars);

    Machine& record = machine();
    ++record.convolutions;
    record.has_faulted |= record.convolutions_fault;
    record.microseconds +=
        100 + Random(record.timing_seed).at(plan.convolution->engine()).below(200);
    plan.convolution->run(addresses);
  };
  return enqueue(handle->stream, work) == cudaSuccess ? CUDNN_STATUS_SUCCESS
                                                      : CUDNN_STATUS_EXECUTION_FAILED;
}
