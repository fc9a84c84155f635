// libFuzzer's entry point. tools/fuzz names the target in PASSL_FUZZ, and passes a corpus folder as
// the last argument.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/support/error.h"
#include "core/support/text.h"
#include "tests/fuzz/targets.h"

namespace {

const passl::test::FuzzTarget* target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace passl;
  const char* name = std::getenv("PASSL_FUZZ");
  const auto& all = test::fuzz_targets();
  const auto found = std::ranges::find(all, name != nullptr ? name : "", &test::FuzzTarget::name);
  if (found == all.end()) reject("set PASSL_FUZZ to one of: {}", join(names_in(all)));
  target = &*found;
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  for (size_t i = 0; is_directory(corpus) && i < target->seeds.size(); ++i)
    std::ofstream(corpus / fmt::format("seed{}", i), std::ios::binary) << target->seeds[i];
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
