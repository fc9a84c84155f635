#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace passl {

/// Which of these images are segmentation masks, by their paths: x_mask.png beside x.png, or
/// anything in masks/ beside images/. Returns their indices in rising order, and never all of them.
std::vector<int64_t> find_masks(int64_t count, const std::function<std::string(int64_t)>& path_of);

}  // namespace passl
