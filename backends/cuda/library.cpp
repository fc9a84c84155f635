#include "backends/cuda/library.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include <cublas_v2.h>
#include <cudnn_version.h>
#include <dlfcn.h>
#include <link.h>

#include "backends/cuda/pip_packages.h"
#include "core/support/error.h"
#include "core/support/files.h"

namespace passl::cuda {
namespace {

constexpr int kFlags = RTLD_NOW | RTLD_GLOBAL;

bool is_on_library_path(const std::string& file) {
  const char* given = std::getenv("LD_LIBRARY_PATH");
  std::istringstream folders(given != nullptr ? given : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_there(std::filesystem::path(folder) / file)) return true;
  }
  return false;
}

/// Returns the name to pass to dlopen. A bare file name makes it search LD_LIBRARY_PATH and then
/// the system's folders.
std::string first_choice(const Library::Names& names) {
  const bool is_loaded = dlopen(names.file.c_str(), kFlags | RTLD_NOLOAD) != nullptr;
  if (is_loaded || names.package.empty() || is_on_library_path(names.file)) return names.file;
  return find_in_pip_package(names.package, names.file).value_or(names.file);
}

}  // namespace

Library::Library(const Names& names) {
  void* handle = dlopen(first_choice(names).c_str(), kFlags);
  const std::string reason = handle == nullptr ? dlerror() : "";
  if (handle == nullptr && !names.built_with.empty())
    handle = dlopen(std::filesystem::path(names.built_with).replace_filename(names.file).c_str(),
                    kFlags);
  if (link_map* loaded = nullptr;
      handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0) {
    path_ = loaded->l_name;
    return;
  }
  obstacle_ = fmt::format("{}; {}, or add its folder to LD_LIBRARY_PATH", reason,
                          names.package.empty() ? "install it" : "pip install " + names.package);
}

void* Library::find(const char* function) const {
  if (!obstacle_.empty()) fail("{}", obstacle_);
  void* found = dlsym(RTLD_DEFAULT, function);
  if (found == nullptr) fail("{} lacks {}. Install a newer release of it.", path_, function);
  return found;
}

std::string for_this_cuda(const char* package) {
  return fmt::format("{}-cu{}", package, CUDART_VERSION / 1000);
}

const Library& driver() {
  static const Library library({.file = "libcuda.so.1"});
  return library;
}

const Library& cudnn() {
  static const Library library({.file = fmt::format("libcudnn.so.{}", CUDNN_MAJOR),
                                .package = for_this_cuda("nvidia-cudnn"),
                                .built_with = PASSL_CUDNN_LIBRARY});
  return library;
}

const Library& cublas() {
  static const Library library(
      {.file = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR),
       .package = CUDART_VERSION < 13000 ? for_this_cuda("nvidia-cublas") : "nvidia-cublas",
       .built_with = PASSL_CUBLAS_LIBRARY});
  return library;
}

}  // namespace passl::cuda
