#include "core/graph/split.h"

#include <algorithm>

namespace passl {

bool Split::fits(const TensorType& whole) const {
  if (axis == none) return true;
  return whole.shape.size() >= axis &&
         whole.shape[whole.shape.size() - axis] % (blocks * parts) == 0;
}

TensorType Split::part_type(TensorType whole) const {
  if (axis != none && whole.present()) whole.shape.at(whole.shape.size() - axis) /= parts;
  return whole;
}

int64_t Split::run(const TensorType& whole) const {
  const int64_t length = whole.shape.at(whole.shape.size() - axis) / (blocks * parts);
  return axis == rows ? length * whole.columns() : length;
}

std::vector<std::byte> Split::take(const TensorType& type, std::span<const std::byte> whole) const {
  const size_t length = run(type) * size_of(type.dtype);
  std::vector<std::byte> part(whole.size() / parts);
  for (size_t at = 0; at < part.size(); at += length)
    std::copy_n(&whole[at * parts + own * length], length, &part[at]);
  return part;
}

void Split::join(const TensorType& type, std::span<const std::byte> all_parts,
                 std::span<std::byte> whole) const {
  const size_t length = run(type) * size_of(type.dtype);
  const size_t each = whole.size() / parts;
  for (size_t at = 0; at < whole.size(); at += length)
    std::copy_n(&all_parts[at], length, &whole[at % each * parts + at / each * length]);
}

}  // namespace passl
