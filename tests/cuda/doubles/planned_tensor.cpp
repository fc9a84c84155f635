#include "tests/cuda/doubles/planned_tensor.h"

#include <nlohmann/json.hpp>

#include "core/graph/float16.h"
#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {

int64_t PlannedTensor::span() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return last + 1;
}

void PlannedTensor::check_place(const void* address) const {
  check_device_range(address, span() * size_of(dtype));
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
    abort_with("a tensor is less aligned than cuDNN was told");
}

double PlannedTensor::read(const void* address, int64_t offset) const {
  if (dtype == DType::f32) return static_cast<const float*>(address)[offset];
  return dtype == DType::bf16 ? to_float(static_cast<const BFloat16*>(address)[offset])
                              : to_float(static_cast<const Float16*>(address)[offset]);
}

void PlannedTensor::write(void* address, int64_t offset, double value) const {
  const auto narrow = static_cast<float>(value);
  if (dtype == DType::f32) static_cast<float*>(address)[offset] = narrow;
  if (dtype == DType::bf16) static_cast<BFloat16*>(address)[offset] = from_float<BFloat16>(narrow);
  if (dtype == DType::f16) static_cast<Float16*>(address)[offset] = from_float<Float16>(narrow);
}

std::map<int64_t, PlannedTensor> planned_tensors(const nlohmann::json& graph) {
  const std::map<std::string, DType> types{{"CUDNN_DATA_FLOAT", DType::f32},
                                           {"CUDNN_DATA_BFLOAT16", DType::bf16},
                                           {"CUDNN_DATA_HALF", DType::f16}};
  std::map<int64_t, PlannedTensor> tensors;
  for (const auto& tensor : graph.at("tensors")) {
    const int64_t id = std::stoll(tensor.at("name").get<std::string>());
    tensors[id] = {id,
                   types.at(tensor.at("dataType")),
                   tensor.at("ptrAlignment"),
                   tensor.at("dim"),
                   tensor.at("stride"),
                   tensor.at("isVirtual"),
                   tensor.at("isByValue")};
  }
  return tensors;
}

}  // namespace passl::test::gpu
