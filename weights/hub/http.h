#pragma once

// Single HTTP requests through libcurl. The library is loaded on first use, so that commands which
// download nothing neither need it nor wait for it and its many dependencies to load.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace passl::hub {

/// A failure that may pass, such as a lost connection or a busy server.
class TransientError : public std::runtime_error {
 public:
  explicit TransientError(const std::string& what, std::optional<int64_t> seconds = {})
      : std::runtime_error(what), retry_after(seconds) {}

  std::optional<int64_t> retry_after;  // the seconds that the server asked us to wait
};

struct Response {
  int status = 0;
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string redirect;                        // the absolute URL that a redirect leads to

  bool is_success() const { return status >= 200 && status < 300; }
  /// Returns a header's value, or "" if there is none.
  std::string header(const std::string& name) const;
  /// Returns a header's value if it is a whole number that is not negative.
  std::optional<int64_t> number(const std::string& name) const;
  /// Returns the seconds that the server asks us to wait, if it says.
  std::optional<int64_t> retry_after() const;
};

struct Request {
  std::string url;
  std::string token{};     // sent as a bearer token unless it is empty
  int64_t first_byte = 0;  // asks for the rest of the file from here
  int connect_timeout = 0;
  int timeout = 0;  // seconds for the whole of a HEAD request, or for a stall in a GET request
  /// Receives the body of a successful response piece by piece, and may throw. Without it, the
  /// request is a HEAD request.
  std::function<void(const Response&, std::string_view bytes)> receive{};
};

/// Returns "SCHEME://HOST:PORT", which holds no password or signature and so may be shown. The
/// result is empty unless the URL is a valid one for HTTP or HTTPS.
std::string origin_of(const std::string& url);

/// Sends requests one after another, and keeps their connections open. It follows no redirects.
class HttpSession {
 public:
  HttpSession();

  /// Returns a response of any status. Throws TransientError if the network fails.
  Response send(const Request& request);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace passl::hub
