#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "jobs/comparison.h"
#include "jobs/report/classification.h"

/// The page that `passl_probe --report` writes.
namespace passl {

/// Returns an image of the validation side as the checkpoint in `row` saw it.
using PictureSource = std::function<NamedPicture(size_t row, int64_t sample)>;

std::string comparison_page(const Comparison& comparison, const PictureSource& picture);

/// Whether the start of a file came from `comparison_page`, and not from a run or a sweep.
bool is_comparison_page(std::string_view start);

}  // namespace passl
