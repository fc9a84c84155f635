#include "tests/checks/conformance.h"

#include "backends/backends.h"
#include "core/operations/list.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

class Conformance : public testing::TestWithParam<Precision> {};

TEST_P(Conformance, CpuOperationsMatchTheReference) {
  const auto backend = make_cpu_backend();
  Conformity conformity(*backend);
  for (const Example& example : examples()) conformity.check(example, GetParam());
  EXPECT_THAT(conformity.faults(), testing::IsEmpty()) << backend->description();
  EXPECT_EQ(conformity.worst().size(), op::BackendOperations::kSize)
      << "an operation has no example";
}

INSTANTIATE_TEST_SUITE_P(Backends, Conformance, testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace passl::test
