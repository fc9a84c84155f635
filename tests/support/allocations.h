#pragma once

#include <cstddef>
#include <functional>

/// Measures heap allocations. Linking allocations.cpp replaces the program's operator new.
namespace passl::test {

/// Returns the largest block that any thread asks `new` for while `action` runs, or 0 if none does.
/// oneDNN's own allocations are left out, since they vary with the release and the processor.
size_t largest_allocation_in(const std::function<void()>& action);

}  // namespace passl::test
