#pragma once

#include <cstddef>
#include <functional>

namespace passl::test {

/// The largest block that any thread asks `new` for while `action` runs; 0 if none does.
size_t largest_allocation_in(const std::function<void()>& action);

}  // namespace passl::test
