#pragma once

#include "data/augment/transform_list.h"

namespace passl {

/// One item of a recipe's list of transforms.
TransformList::Stage read_transform(Options& options, const ViewFormat& format);

/// Two numbers, with the smaller first.
Interval read_interval(Options& options, std::string_view key, Range range, Interval fallback);

/// One number for a square, or [height, width].
Size read_size(Options& options, std::string_view key, const Default<int64_t>& side);

}  // namespace passl
