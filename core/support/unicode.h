#pragma once

// Comparison and display of names from users' files. Such names are bytes, and need not be valid
// UTF-8.

#include <string>
#include <string_view>

namespace passl {

/// Returns the composed form (NFC), in which macOS and Linux spell a name alike. Text that is not
/// UTF-8 is returned unchanged.
std::string composed(std::string_view text);

/// Returns the composed form with letter case folded, for comparisons that ignore case.
std::string case_folded(std::string_view text);

/// Makes text valid UTF-8, by replacing each invalid byte with an escape such as \xe9.
std::string as_valid_text(std::string_view text);

/// Acts like as_valid_text, and also escapes every character at which Python's splitlines() breaks
/// a line, such as \n and \u2028.
std::string as_one_line(std::string_view text);

}  // namespace passl
