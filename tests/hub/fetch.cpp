// Fetches one model, so that tests/outside/test_hub.py can try the hub's client by itself.
//
//   passl_hub_fetch hf:OWNER/NAME[@REVISION] [--refuse-config | --cancel]
//
// It prints a line for each call of `progress`, and then the path of the weights. Its exit statuses
// are those of the commands.

#include <cstdio>
#include <exception>
#include <string_view>

#include "core/support/error.h"
#include "core/support/interruption.h"
#include "weights/hub/hub.h"

int main(int count, char** arguments) {
  using namespace passl;
  const std::string_view option = count > 2 ? arguments[2] : "";
  const Interruption interruption([&] {
    if (option == "--cancel") fail("cancelled");
  });
  const hub::Observer observer{
      .progress =
          [](std::string_view file, int64_t done, int64_t total, double /*seconds*/) {
            fmt::print("{} {} {}\n", file, done, total);
            std::fflush(stdout);
          },
      .notice = [](const std::string& sentence) { fmt::print(stderr, "{}\n", sentence); },
      .check_config =
          [&](const std::filesystem::path& folder) {
            if (option == "--refuse-config") reject("refused {}", folder.string());
          }};
  try {
    const hub::Reference model = hub::parse_reference(count > 1 ? arguments[1] : "");
    fmt::print("{}\n", hub::fetch(model, observer).weights.string());
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}
