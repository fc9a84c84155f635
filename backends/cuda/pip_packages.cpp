#include "backends/cuda/pip_packages.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <vector>

#include "backends/gpu.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

std::optional<std::vector<std::string>> given_path;

/// Asks python3 for its sys.path. Only Python can work that out, given virtual environments, conda,
/// pyenv and --user.
std::vector<std::string> ask_python() {
  constexpr const char* kCommand =
      R"(python3 -c 'import sys; print(*sys.path, sep="\n")' 2>/dev/null </dev/null)";
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(kCommand, "re"), pclose);
  std::vector<std::string> folders;
  std::array<char, 4096> line{};
  while (output && std::fgets(line.data(), line.size(), output.get()) != nullptr)
    std::erase(folders.emplace_back(line.data()), '\n');
  return folders;
}

const std::vector<std::string>& python_path() {
  static const std::vector<std::string> folders = given_path ? *given_path : ask_python();
  return folders;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code none;
  std::vector<fs::path> entries(fs::directory_iterator(folder, none), {});
  std::ranges::sort(entries);
  return entries;
}

/// An installed package has a folder such as nvidia_cudnn_cu13-9.19.0.56.dist-info.
bool has_package(const fs::path& folder, std::string package) {
  std::ranges::replace(package, '-', '_');
  return std::ranges::any_of(entries_of(folder), [&](const fs::path& entry) {
    return entry.filename().string().starts_with(package + "-");
  });
}

}  // namespace

void set_python_path(const std::vector<std::string>& folders) { given_path = folders; }

std::optional<fs::path> cuda::find_in_pip_package(const std::string& package,
                                                  const std::string& file) {
  for (const fs::path folder : python_path()) {
    // A relative entry refers to the current folder, whose contents cannot be trusted.
    if (!folder.is_absolute() || !has_package(folder, package)) continue;
    for (const fs::path& part : entries_of(folder / "nvidia")) {
      std::error_code none;
      if (fs::exists(part / "lib" / file, none)) return part / "lib" / file;
    }
  }
  return std::nullopt;
}

}  // namespace passl
