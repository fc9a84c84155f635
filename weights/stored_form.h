// How a variable is named and laid out in files. Files follow PyTorch, whose convolution weights
// are OIHW, while ours are OHWI in memory. Every other kind of variable is stored as it is.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/graph/variables.h"

namespace passl {

/// Returns a variable's name within the student's backbone, which is its name in a file that holds
/// only the backbone. The result is empty for any other variable.
std::string name_in_backbone(const Variable& variable);

Shape stored_shape(const Variable& variable);

/// Reorders a variable's elements, which are of type `dtype`, from its layout in memory to that in
/// files.
std::vector<std::byte> to_stored_layout(const Variable& variable, std::vector<std::byte> bytes,
                                        DType dtype);
/// Reorders a variable's elements, which are of its own type, from the layout in files to that in
/// memory.
std::vector<std::byte> from_stored_layout(const Variable& variable, std::vector<std::byte> bytes);

}  // namespace passl
