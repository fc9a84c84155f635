#include "core/support/unicode.h"

#include <cstdlib>
#include <memory>

#include <fmt/core.h>
#include <utf8proc.h>

namespace passl {
namespace {

const utf8proc_uint8_t* code_units(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* made = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(code_units(text), std::ssize(text), &made,
                                               static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(made, std::free);
  return length < 0 ? std::string(text) : std::string(made, made + length);
}

std::string escaped(std::string_view text, std::u32string_view unwanted) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(code_units(text), std::ssize(text), &letter);
    if (length < 0) {
      result += fmt::format("\\x{:02x}", *code_units(text));
    } else if (unwanted.find(static_cast<char32_t>(letter)) == std::u32string_view::npos) {
      result += text.substr(0, length);
    } else if (letter == '\n' || letter == '\r') {
      result += letter == '\n' ? "\\n" : "\\r";
    } else {
      result += fmt::format("\\u{:04x}", letter);
    }
    text.remove_prefix(length < 0 ? 1 : length);
  }
  return result;
}

}  // namespace

std::string composed(std::string_view text) { return mapped(text, UTF8PROC_COMPOSE); }

std::string case_folded(std::string_view text) {
  return mapped(text, UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
}

std::string as_valid_text(std::string_view text) { return escaped(text, U""); }

std::string as_one_line(std::string_view text) {
  return escaped(text, U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029");
}

}  // namespace passl
