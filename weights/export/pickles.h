#pragma once

#include "weights/safetensors.h"

/// A backbone's tensors, under torchvision's names, as other programs' pickles of NumPy arrays.
namespace passl {

/// Protocol 3, and then our name as a value that is dropped at once.
constexpr std::string_view kPickleStart =
    "\x80\x03"
    "C\x05passl0";

/// What `paddle.save` writes for the backbone alone, which PASSL's --pretrained takes.
void write_paddle(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

/// What Detectron2's MODEL.WEIGHTS takes.
void write_detectron2(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

}  // namespace passl
