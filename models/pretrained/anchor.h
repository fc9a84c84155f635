// Holds a pretrained backbone's features near those that it began with, whatever the method.
#pragma once

#include "models/method.h"

namespace passl {

/// Returns `method` with a second term in its loss: `weight` times the squared distance between the
/// student's pooled features of its first view and the start's, relative to the squared length of
/// the start's. The start is a copy of the backbone in the scope kStartScope, which never changes.
std::unique_ptr<const Method> with_anchor(std::shared_ptr<const Method> method, double weight);

}  // namespace passl
