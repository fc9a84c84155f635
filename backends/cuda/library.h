#pragma once

// Loading of NVIDIA's shared libraries at run time.

#include <string>

/// Gives a typed pointer to a function of a Library. The function is looked up only once.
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
    std::string package{};     // the name of its pip package, if it has one
    std::string built_with{};  // the path at which the build found it
  };

  /// Loads the first copy that it finds, in this order: one that the process has loaded already,
  /// one on LD_LIBRARY_PATH, pip's, the system's, and the one that the build found. pip's comes
  /// before the system's because the package's name shows that it is for our CUDA release, and
  /// because PyTorch will want the same copy.
  explicit Library(const Names& names);

  /// Returns why the library could not be loaded, or an empty string if it was loaded.
  const std::string& obstacle() const { return obstacle_; }
  /// Returns the path of the file that was loaded.
  const std::string& path() const { return path_; }
  /// Looks a function up in the dynamic linker's order, so that a preloaded profiler can intercept
  /// the calls.
  void* find(const char* function) const;

 private:
  std::string path_;
  std::string obstacle_;
};

/// Appends our CUDA release to the name of a pip package, as in "nvidia-cudnn-cu13".
std::string for_this_cuda(const char* package);

const Library& driver();
const Library& cudnn();
const Library& cublas();
/// This one is defined only in a build with NCCL.
const Library& nccl();

}  // namespace passl::cuda
