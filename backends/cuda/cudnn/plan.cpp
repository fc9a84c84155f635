#include "backends/cuda/cudnn/plan.h"

namespace passl::cuda {
namespace {

cudnnDataType_t type_of(DType dtype) {
  if (dtype == DType::f32) return CUDNN_DATA_FLOAT;
  return dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_HALF;
}

Descriptor plan_for(const Engine& engine, cudnnHandle_t handle) {
  return Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configuration)
      .set(kPlanHandle, CUDNN_TYPE_HANDLE, static_cast<const void*>(&handle))
      .finalize();
}

}  // namespace

Descriptor describe(const TensorLayout& tensor) {
  const cudnnDataType_t dtype = type_of(tensor.dtype);
  const bool is_by_value = tensor.place == TensorLayout::host_scalar;
  const bool is_virtual = tensor.place == TensorLayout::within_kernel;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &dtype)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, tensor.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, tensor.id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, tensor.alignment)
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &is_by_value)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &is_virtual)
      .finalize();
}

Descriptor graph_of(std::span<const Descriptor> operations, cudnnHandle_t handle) {
  return Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
      .set(kGraphHandle, CUDNN_TYPE_HANDLE, static_cast<const void*>(&handle))
      .finalize();
}

Plan::Plan(cudnnHandle_t handle, Engine engine)
    : handle_(handle),
      engine_(std::move(engine)),
      plan_(plan_for(engine_, handle)),
      workspace_bytes_(plan_.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {}

void Plan::execute(std::span<const int64_t> ids, std::span<const void* const> addresses,
                   void* workspace) const {
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(addresses.data()), std::ssize(addresses))
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(&workspace))
      .finalize();
  PASSL_CUDNN(cudnnBackendExecute, handle_, plan_.get(), pack.get());
}

}  // namespace passl::cuda
