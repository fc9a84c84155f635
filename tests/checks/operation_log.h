#pragma once

// Lets a test see which operations a step consists of, without running any.

#include <vector>

#include "backends/host_backend.h"

namespace passl::test {

/// A back end that only lists what it is asked to prepare.
class OperationLog final : public HostBackend {
 public:
  std::string description() const override { return "a list of operations"; }
  Kernel prepare(const Operation& operation) override {
    operations.push_back(operation);
    return {};
  }

  std::vector<Operation> operations;
};

}  // namespace passl::test
