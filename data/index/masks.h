#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

/// Recognises segmentation masks by their paths, so that they are not trained on as images.
namespace passl {

/// Returns the indices of the masks among `count` images, in ascending order. A mask is a file such
/// as x_mask.png beside x.png, or anything in masks/ beside images/. If every image looks like a
/// mask, none is returned.
std::vector<int64_t> find_masks(int64_t count, const std::function<std::string(int64_t)>& path_of);

}  // namespace passl
