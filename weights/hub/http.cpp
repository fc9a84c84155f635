#include "weights/hub/http.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <exception>

#include <curl/curl.h>
#include <dlfcn.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/interruption.h"
#include "core/support/text.h"
#include "weights/hub/environment.h"

namespace passl::hub {
namespace {

void* open_libcurl() {
  if (void* library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL)) return library;
  const std::string reason = dlerror();
  if (void* library = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL)) return library;
  fail(
      "downloading needs libcurl, which cannot be loaded: {}. Install it (libcurl4 on Debian and "
      "Ubuntu, libcurl elsewhere), or give the path of a folder that holds the model.",
      reason);
}

void* libcurl_symbol(const char* name) {
  static void* const library = open_libcurl();
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) fail("this libcurl lacks {}. Install version 7.62 or later.", name);
  return symbol;
}

#define PASSL_CURL(name) reinterpret_cast<decltype(&::name)>(libcurl_symbol(#name))

/// The state that libcurl's callbacks share. An exception must not pass through libcurl, so a
/// callback keeps it here and ends the transfer.
struct Exchange {
  const Request& request;
  Response response{};
  std::exception_ptr error{};

  template <class Action>
  bool succeeds(const Action& action) {
    try {
      action();
    } catch (...) {
      error = std::current_exception();
    }
    return !error;
  }
};

std::optional<int64_t> leading_number(std::string_view text) {
  int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value >= 0 ? std::optional(value) : std::nullopt;
}

void add_header_line(Response& response, std::string_view line) {
  if (line.starts_with("HTTP/")) {
    response = {};  // an interim response may have come before
    response.status = static_cast<int>(leading_number(line.substr(line.find(' ') + 1)).value_or(0));
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    std::string value(line.substr(colon + 1));
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    value.erase(0, value.find_first_not_of(" \t"));
    response.headers[lowercase(line.substr(0, colon))] = value;
  }
}

size_t on_header(char* bytes, size_t /*one*/, size_t count, void* state) {
  Exchange& exchange = *static_cast<Exchange*>(state);
  return exchange.succeeds([&] { add_header_line(exchange.response, {bytes, count}); }) ? count : 0;
}

size_t on_body(char* bytes, size_t /*one*/, size_t count, void* state) {
  Exchange& exchange = *static_cast<Exchange*>(state);
  if (!exchange.response.is_success() || !exchange.request.receive) return count;
  const auto pass_on = [&] { exchange.request.receive(exchange.response, {bytes, count}); };
  return exchange.succeeds(pass_on) ? count : 0;
}

/// libcurl calls this about once a second, even while nothing arrives.
int on_tick(void* state, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<Exchange*>(state)->succeeds([] { Interruption::check(); }) ? 0 : 1;
}

template <class Value>
void set_option(CURL* handle, CURLoption option, Value value) {
  if (PASSL_CURL(curl_easy_setopt)(handle, option, value) != CURLE_OK)
    fail("libcurl refuses its option {}. Install a newer one.", static_cast<int>(option));
}

/// A libcurl that came with these programs knows only where its own distribution keeps
/// certificates, so the usual places are searched here.
std::string certificate_file() {
  std::string given = first_variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"});
  if (!given.empty()) return given;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_there(file)) return file;
  }
  return "";
}

void set_network_options(CURL* handle, const Request& request) {
  // These may be refused by a libcurl that is older or uses another TLS library, and still work.
  const auto suggest = PASSL_CURL(curl_easy_setopt);
  if (const std::string file = certificate_file(); !file.empty()) {
    suggest(handle, CURLOPT_CAINFO, file.c_str());
    suggest(handle, CURLOPT_PROXY_CAINFO, file.c_str());
  }
  if (const std::string folder = first_variable({"SSL_CERT_DIR"}); !folder.empty())
    suggest(handle, CURLOPT_CAPATH, folder.c_str());
#if LIBCURL_VERSION_NUM >= 0x075700
  suggest(handle, CURLOPT_QUICK_EXIT, 1L);  // a timeout then does not wait for a stuck name server
#endif

  // libcurl reads the proxy variables itself, all but HTTP_PROXY in capitals.
  const std::string proxy = first_variable({"http_proxy", "HTTP_PROXY"});
  if (!proxy.empty() && origin_of(request.url).starts_with("http:"))
    set_option(handle, CURLOPT_PROXY, proxy.c_str());
  set_option(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);

  set_option(handle, CURLOPT_NOSIGNAL, 1L);
  set_option(handle, CURLOPT_CONNECTTIMEOUT, long{request.connect_timeout});
  if (request.receive) {
    set_option(handle, CURLOPT_BUFFERSIZE, 256L * 1024);
    set_option(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    set_option(handle, CURLOPT_LOW_SPEED_TIME, long{request.timeout});
  } else {
    set_option(handle, CURLOPT_NOBODY, 1L);
    set_option(handle, CURLOPT_TIMEOUT, long{request.timeout});
  }
}

[[noreturn]] void throw_transfer_error(CURLcode code, const std::string& url, const char* detail) {
  const std::string what =
      fmt::format("the connection to {} failed ({})", origin_of(url),
                  *detail != '\0' ? detail : PASSL_CURL(curl_easy_strerror)(code));
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    fail(
        "{}. Set SSL_CERT_FILE to a file with the certificates that your network needs, or "
        "install the package ca-certificates.",
        what);
  }
  throw TransientError(what);
}

CURL* new_curl_handle() {
  static const CURLcode started = PASSL_CURL(curl_global_init)(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? PASSL_CURL(curl_easy_init)() : nullptr;
  if (handle == nullptr) fail("libcurl could not start");
  return handle;
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<int64_t> Response::number(const std::string& name) const {
  const std::string text = header(name);
  if (text.find_first_not_of("0123456789") != std::string::npos) return {};
  return leading_number(text);
}

std::optional<int64_t> Response::retry_after() const {
  if (const std::optional<int64_t> seconds = number("retry-after")) return seconds;
  const time_t date = PASSL_CURL(curl_getdate)(header("retry-after").c_str(), nullptr);
  if (date >= 0) return std::max<int64_t>(0, date - std::time(nullptr));
  // The hub's own form is `RateLimit: "resolvers";r=0;t=55`, where t is the time until a new quota.
  const std::string limit = header("ratelimit");
  const size_t at = limit.find(";t=");
  if (status != 429 || at == std::string::npos) return {};
  return leading_number(std::string_view(limit).substr(at + 3));
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(PASSL_CURL(curl_url)(),
                                                        PASSL_CURL(curl_url_cleanup));
  if (PASSL_CURL(curl_url_set)(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    PASSL_CURL(curl_url_get)(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, PASSL_CURL(curl_free));
    return lowercase(text == nullptr ? "" : text);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return "";
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

HttpSession::HttpSession() : handle_(nullptr, PASSL_CURL(curl_easy_cleanup)) {
  handle_.reset(new_curl_handle());
}

Response HttpSession::send(const Request& request) {
  CURL* handle = handle_.get();
  Exchange exchange{.request = request};
  std::array<char, CURL_ERROR_SIZE> detail{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr,
                                                             PASSL_CURL(curl_slist_free_all));
  // Resetting keeps the connections, and makes the handle forget the addresses of these variables.
  const std::unique_ptr<CURL, void (*)(CURL*)> reset(handle, PASSL_CURL(curl_easy_reset));

  const auto add_header = [&](const std::string& line) {
    headers.reset(PASSL_CURL(curl_slist_append)(headers.release(), line.c_str()));
  };
  add_header("User-Agent: passl");
  add_header("Accept-Encoding: identity");  // sizes and ranges then count the file's own bytes
  if (!request.token.empty()) add_header("Authorization: Bearer " + request.token);
  if (request.first_byte > 0) add_header(fmt::format("Range: bytes={}-", request.first_byte));

  set_option(handle, CURLOPT_URL, request.url.c_str());
  set_option(handle, CURLOPT_HTTPHEADER, headers.get());
  set_option(handle, CURLOPT_ERRORBUFFER, detail.data());
  set_option(handle, CURLOPT_HEADERFUNCTION, on_header);
  set_option(handle, CURLOPT_HEADERDATA, &exchange);
  set_option(handle, CURLOPT_WRITEFUNCTION, on_body);
  set_option(handle, CURLOPT_WRITEDATA, &exchange);
  set_option(handle, CURLOPT_XFERINFOFUNCTION, on_tick);
  set_option(handle, CURLOPT_XFERINFODATA, &exchange);
  set_option(handle, CURLOPT_NOPROGRESS, 0L);
  set_network_options(handle, request);

  const CURLcode code = PASSL_CURL(curl_easy_perform)(handle);
  if (exchange.error) std::rethrow_exception(exchange.error);
  if (code != CURLE_OK) throw_transfer_error(code, request.url, detail.data());
  const char* redirect = nullptr;
  PASSL_CURL(curl_easy_getinfo)(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) exchange.response.redirect = redirect;
  return exchange.response;
}

#undef PASSL_CURL

}  // namespace passl::hub
