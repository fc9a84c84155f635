#pragma once

// Decides which names may become part of a path in the cache, whether a user or a server gave them.

#include <string_view>

namespace passl::hub {

/// Returns whether the name has only ASCII letters, digits, '-', '_' and '.', and does not start
/// with a dot. Such a name cannot lead out of a folder, and needs no escaping in a URL.
bool is_plain_name(std::string_view name);

/// Returns whether the text is exactly `digits` lower-case hexadecimal digits.
bool is_hexadecimal(std::string_view text, size_t digits);

inline bool is_commit(std::string_view text) { return is_hexadecimal(text, 40); }

}  // namespace passl::hub
