#pragma once

#include "data/dataset.h"

/// Keeps decoded images in memory.
namespace passl {

/// Wraps `source`, which must outlive the result. Each image is kept once it has been decoded,
/// until the images fill `budget` bytes. Nothing is evicted, because every epoch reads every image
/// and so none is worth more than another.
std::unique_ptr<const Dataset> with_cache(const Dataset& source, size_t budget);

}  // namespace passl
