#include "data/loading/class_balance.h"

#include <algorithm>

namespace passl {

ClassBalance::ClassBalance(std::span<const int32_t> labels)
    : images_(std::ssize(labels)), members_(std::ranges::max(labels) + 1) {
  for (int64_t image = 0; image < images_; ++image) members_[labels[image]].push_back(image);
  std::erase_if(members_, [](const std::vector<int64_t>& images) { return images.empty(); });
}

int64_t ClassBalance::image_at(int64_t epoch, int64_t place, const Random& random) const {
  const int64_t draw = epoch * images_ + place;
  const int64_t label = draw % std::ssize(members_);
  const int64_t turn = draw / std::ssize(members_);
  const int64_t size = std::ssize(members_[label]);
  return members_[label][random.at(label).at(turn / size).permuted(turn % size, size)];
}

}  // namespace passl
