#pragma once

#include <filesystem>
#include <optional>

#include "data/sources/sources.h"

/// ImageNet's subsets are published as lists of bare names, such as n01440764_18.JPEG. The part
/// before the first underscore is the image's class, and its folder in the training set.
namespace passl {

/// Opens such a list, whose folders are in the root that the user has named. Returns nothing for
/// any other list, and for one whose names all begin alike.
std::optional<SourcePart> open_names_with_classes(const std::filesystem::path& list,
                                                  const Decoding& decoding);

}  // namespace passl
