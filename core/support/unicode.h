#pragma once

#include <string>
#include <string_view>

/// Names from users' files, which are bytes and need not be UTF-8.
namespace passl {

/// Unicode's composed form (NFC), in which macOS and Linux spell a name alike. Text that is not
/// UTF-8 stays as it is.
std::string composed(std::string_view text);

/// The same without differences of letter case.
std::string case_folded(std::string_view text);

/// Valid UTF-8: a byte that is not becomes an escape such as \xe9.
std::string as_valid_text(std::string_view text);

/// The same, with an escape such as \n or \u2028 for whatever Python's splitlines() breaks at.
std::string as_one_line(std::string_view text);

}  // namespace passl
