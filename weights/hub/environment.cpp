#include "weights/hub/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace passl::hub {
namespace {

bool is_switched_on(std::initializer_list<const char*> names) {
  const std::string value = lowercase(first_variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

/// Returns the path that one of the variables gives, or else `fallback`.
std::filesystem::path path_variable(std::initializer_list<const char*> names,
                                    const std::filesystem::path& fallback) {
  const std::string value = first_variable(names);
  return value.empty() ? fallback : expand_home(value);
}

std::filesystem::path hub_home() {
  return path_variable({"HF_HOME"},
                       path_variable({"XDG_CACHE_HOME"}, expand_home("~/.cache")) / "huggingface");
}

int timeout_variable(const char* name, int fallback) {
  const std::string text = first_variable({name});
  if (text.empty()) return fallback;
  int64_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size() || seconds < 0)
    reject("{} is '{}'. Set it to a whole number of seconds.", name, text);
  constexpr int64_t kDay = 86400;  // libcurl refuses very long timeouts
  return seconds == 0 ? fallback : static_cast<int>(std::min(seconds, kDay));
}

void find_token(Access& access) {
  if (is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return;
  std::string& token = access.token;
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (!token.empty()) break;
    token = first_variable({name});
    access.token_source = name;
  }
  if (token.empty()) {
    access.token_source = path_variable({"HF_TOKEN_PATH"}, hub_home() / "token").string();
    token = read_start(access.token_source, 16384);
  }
  constexpr const char* kSpaces = " \t\r\n";
  token.erase(token.find_last_not_of(kSpaces) + 1);
  token.erase(0, token.find_first_not_of(kSpaces));
  if (!std::ranges::all_of(token, [](unsigned char c) { return c > ' ' && c <= '~'; })) {
    reject("the token in {} has a space or a special character in it. Copy it again.",
           access.token_source);
  }
}

}  // namespace

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::filesystem::path cache_root() {
  const std::filesystem::path root =
      path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home() / "hub");
  if (*root.begin() == "~")
    reject("there is no home folder to keep downloaded models in. Set HF_HOME to a folder.");
  return std::filesystem::absolute(root);
}

bool is_offline() { return is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

Access access_from_environment() {
  Access access;
  access.endpoint = first_variable({"HF_ENDPOINT"});
  if (access.endpoint.empty()) access.endpoint = "https://huggingface.co";
  access.endpoint.erase(access.endpoint.find_last_not_of('/') + 1);
  access.metadata_timeout = timeout_variable("HF_HUB_ETAG_TIMEOUT", access.metadata_timeout);
  access.download_timeout = timeout_variable("HF_HUB_DOWNLOAD_TIMEOUT", access.download_timeout);
  find_token(access);
  return access;
}

}  // namespace passl::hub
