#pragma once

// An RAII wrapper for the descriptors of cuDNN's graph API.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <cudnn.h>

#include "backends/cuda/library.h"
#include "backends/cuda/runtime.h"

/// Calls a function of cuDNN, and throws if it fails.
#define PASSL_CUDNN(function, ...) \
  ::passl::cuda::check(PASSL_FUNCTION(::passl::cuda::cudnn(), function)(__VA_ARGS__), #function)

namespace passl::cuda {

/// These two attributes are deprecated in favour of device properties, but cuDNN before 9.8 lacks
/// those.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr cudnnBackendAttributeName_t kGraphHandle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
constexpr cudnnBackendAttributeName_t kPlanHandle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

void check(cudnnStatus_t status, const char* call);
/// Returns the name of a status, followed by cuDNN's last error message.
std::string explain(cudnnStatus_t status);

/// An object of cuDNN's graph API. It keeps alive the descriptors that it was given.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

  Descriptor& set(Name name, Type type, const void* values, int64_t count = 1);
  Descriptor& set(Name name, std::span<const int64_t> values);
  Descriptor& set(Name name, int64_t value) { return set(name, CUDNN_TYPE_INT64, &value); }
  Descriptor& set(Name name, std::span<const Descriptor> parts);
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::span(&part, 1)); }

  Descriptor& finalize();
  cudnnStatus_t try_finalize();

  int64_t integer(Name name) const;
  std::string text(Name name) const;
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t type) const;
  /// Returns the values of an attribute whose type is one of cuDNN's enumerations.
  std::vector<int> enumerators(Name name, Type type) const;

 private:
  int64_t count(Name name, Type type) const;

  std::vector<Descriptor> parts_;  // declared first, so that they outlive `descriptor_`
  std::shared_ptr<void> descriptor_;
};

}  // namespace passl::cuda
