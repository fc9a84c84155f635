#include "weights/hub/names.h"

#include <algorithm>

#include "core/support/error.h"
#include "weights/hub/hub.h"

namespace passl::hub {
namespace {

constexpr std::string_view kReferencePrefix = "hf:";

/// The cache joins the owner and the name with "--", so neither may hold it.
bool is_repository(std::string_view text) {
  const size_t slash = text.find('/');
  return slash != std::string_view::npos && is_plain_name(text.substr(0, slash)) &&
         is_plain_name(text.substr(slash + 1)) && text.find("--") == std::string_view::npos;
}

/// A revision may have several parts, as "refs/pr/1" does.
bool is_revision(std::string_view text) {
  const size_t slash = text.find('/');
  return is_plain_name(text.substr(0, slash)) &&
         (slash == std::string_view::npos || is_revision(text.substr(slash + 1)));
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 200 && name.front() != '.' &&
         std::ranges::all_of(name, [](char c) {
           return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                  c == '-' || c == '_' || c == '.';
         });
}

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_reference(std::string_view text) { return text.starts_with(kReferencePrefix); }

Reference parse_reference(std::string_view text) {
  if (is_reference(text)) {
    const std::string_view rest = text.substr(kReferencePrefix.size());
    const size_t at = rest.find('@');
    Reference model{.repository = std::string(rest.substr(0, at))};
    if (at != std::string_view::npos) model.revision = rest.substr(at + 1);
    if (is_repository(model.repository) && is_revision(model.revision)) return model;
  }
  reject(
      "'{}' does not name a model on the hub. Write hf:OWNER/NAME or hf:OWNER/NAME@REVISION, as in "
      "hf:facebook/dinov2-small.",
      text);
}

}  // namespace passl::hub
