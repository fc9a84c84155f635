#pragma once

#include "data/dataset.h"

namespace passl {

/// `source`, which must outlive it, with each image kept once it has been decoded, until they fill
/// `budget` bytes. Nothing is ever replaced: every epoch reads every image, so none is worth more.
std::unique_ptr<const Dataset> with_cache(const Dataset& source, size_t budget);

}  // namespace passl
