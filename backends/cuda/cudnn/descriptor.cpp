#include "backends/cuda/cudnn/descriptor.h"

#include <array>

#include "core/support/error.h"

namespace passl::cuda {

std::string explain(cudnnStatus_t status) {
  std::array<char, 1024> detail{};
  PASSL_FUNCTION(cudnn(), cudnnGetLastErrorString)(detail.data(), detail.size());
  return fmt::format("{} {}", PASSL_FUNCTION(cudnn(), cudnnGetErrorString)(status), detail.data());
}

void check(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS) fail("{} failed: {}", call, explain(status));
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t made = nullptr;
  PASSL_CUDNN(cudnnBackendCreateDescriptor, type, &made);
  descriptor_.reset(made, [](cudnnBackendDescriptor_t owned) {
    const cudnnStatus_t status = PASSL_FUNCTION(cudnn(), cudnnBackendDestroyDescriptor)(owned);
    if (status != CUDNN_STATUS_SUCCESS) {
      report_failed_release("a cuDNN descriptor", explain(status).c_str());
    }
  });
}

Descriptor& Descriptor::set(Name name, Type type, const void* values, int64_t count) {
  PASSL_CUDNN(cudnnBackendSetAttribute, get(), name, type, count, values);
  return *this;
}

Descriptor& Descriptor::set(Name name, std::span<const int64_t> values) {
  return set(name, CUDNN_TYPE_INT64, values.data(), std::ssize(values));
}

Descriptor& Descriptor::set(Name name, std::span<const Descriptor> parts) {
  std::vector<cudnnBackendDescriptor_t> raw;
  for (const Descriptor& part : parts) raw.push_back(parts_.emplace_back(part).get());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(raw.data()),
             std::ssize(raw));
}

cudnnStatus_t Descriptor::try_finalize() {
  return PASSL_FUNCTION(cudnn(), cudnnBackendFinalize)(get());
}

Descriptor& Descriptor::finalize() {
  check(try_finalize(), "cudnnBackendFinalize");
  return *this;
}

int64_t Descriptor::count(Name name, Type type) const {
  int64_t count = 0;
  PASSL_CUDNN(cudnnBackendGetAttribute, get(), name, type, 0, &count, nullptr);
  return count;
}

int64_t Descriptor::integer(Name name) const {
  int64_t value = 0;
  int64_t count = 0;
  PASSL_CUDNN(cudnnBackendGetAttribute, get(), name, CUDNN_TYPE_INT64, 1, &count, &value);
  return value;
}

std::string Descriptor::text(Name name) const {
  int64_t length = count(name, CUDNN_TYPE_CHAR);
  std::vector<char> letters(length + 1);
  PASSL_CUDNN(cudnnBackendGetAttribute, get(), name, CUDNN_TYPE_CHAR, length, &length,
              letters.data());
  return letters.data();
}

// cuDNN fills descriptors that the caller has made, and may fill fewer than it announced.
std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t type) const {
  int64_t filled =
      name == CUDNN_ATTR_ENGINECFG_ENGINE ? 1 : count(name, CUDNN_TYPE_BACKEND_DESCRIPTOR);
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> raw(filled);
  for (cudnnBackendDescriptor_t& place : raw) {
    place = found.emplace_back(type).get();
    found.back().parts_.push_back(*this);
  }
  if (raw.empty()) return found;
  PASSL_CUDNN(cudnnBackendGetAttribute, get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, filled, &filled,
              static_cast<void*>(raw.data()));
  while (std::ssize(found) > filled) found.pop_back();
  return found;
}

std::vector<int> Descriptor::enumerators(Name name, Type type) const {
  // A later cuDNN may know more notes than these headers.
  std::vector<int> values(type == CUDNN_TYPE_KNOB_TYPE ? 1 : 64);
  int64_t filled = std::ssize(values);
  PASSL_CUDNN(cudnnBackendGetAttribute, get(), name, type, filled, &filled, values.data());
  values.resize(filled);
  return values;
}

}  // namespace passl::cuda
