#pragma once

#include "tests/gpu_check/parts.h"
#include "tests/gpu_check/programs.h"

/// The full-size workload that several parts share.
namespace passl::test {

/// The work that is timed and compared with PyTorch: MoCo v2 on ResNet-50 as in the paper, with a
/// queue of 65,536. On a GPU it has 224 px views, and a batch of 256, or of 64 if the GPU is too
/// small for PyTorch to take more.
struct Resnet50Moco {
  static constexpr const char* kConfig = "imagenet/moco_v2_r50.yaml";

  explicit Resnet50Moco(const Site& site);
  Resnet50Moco(int64_t images, int pixels, Precision type)
      : batch(images), side(pixels), precision(type) {}

  /// Returns the overrides to apply to kConfig.
  Words overrides() const;
  /// Returns the recipe with colour augmentation on the device, as is the default on a GPU.
  Recipe recipe() const;
  /// The operations of one step, in their order.
  std::vector<Operation> operations() const;
  /// A batch as the loader makes it from these files, with the settings of its colour work.
  Batch load(const std::filesystem::path& photos) const;

  int64_t batch;
  int side;
  int width = 64;
  Precision precision;
};

/// JPEG files of a photograph's size: generated ones, unless PHOTOS names a folder.
std::filesystem::path photos_for(const Site& site);

}  // namespace passl::test
