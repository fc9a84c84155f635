#pragma once

#include "core/settings/options.h"
#include "data/image.h"

/// Reads the kinds of value that transforms share with the other keys under `data`.
namespace passl {

/// Reads two numbers, of which the smaller must come first.
Interval read_interval(Options& options, std::string_view key, Range range, Interval fallback);

/// Reads one number for a square, or [height, width].
Size read_size(Options& options, std::string_view key, const Default<int64_t>& side);

}  // namespace passl
