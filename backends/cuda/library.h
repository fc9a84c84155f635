#pragma once

#include <string>

/// The typed address of a function of a Library, looked up once.
#define PASSL_FUNCTION(library, function)                                                         \
  ([] {                                                                                           \
    static const auto found = reinterpret_cast<decltype(&(function))>((library).find(#function)); \
    return found;                                                                                 \
  }())

namespace passl::cuda {

/// One of NVIDIA's shared libraries, loaded on first use. Linking them instead would cost every run
/// on a CPU 200 MB, and would keep the programs from starting where they are not installed.
class Library {
 public:
  struct Names {
    std::string file;          // as in "libcudnn.so.9"
    std::string package{};     // pip's, if it has one
    std::string built_with{};  // the path at which the build found it
  };

  /// Takes the first of: a copy that the process has loaded, one on LD_LIBRARY_PATH, pip's, the
  /// system's, and the one that it was built with. pip's comes before the system's because its
  /// package tells that it is for our CUDA release, and because PyTorch will want the same copy.
  explicit Library(const Names& names);

  /// Empty if it was loaded.
  const std::string& obstacle() const { return obstacle_; }
  /// The file that was loaded.
  const std::string& path() const { return path_; }
  /// Follows the linker's order, so that a preloaded profiler sees the calls.
  void* find(const char* function) const;

 private:
  std::string path_;
  std::string obstacle_;
};

/// The name of a pip package that has a build for each CUDA release, as in "nvidia-cudnn-cu13".
std::string for_this_cuda(const char* package);

const Library& driver();
const Library& cudnn();
const Library& cublas();
/// Only in a build with NCCL.
const Library& nccl();

}  // namespace passl::cuda
