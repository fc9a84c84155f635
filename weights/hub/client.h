#pragma once

// The hub's protocol: asking about a file, and downloading it. This is where redirects, the token,
// statuses and retries are dealt with.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "weights/hub/environment.h"
#include "weights/hub/http.h"
#include "weights/hub/hub.h"

namespace passl::hub {

class PartialFile;

/// What the hub says of a file. The commit and the ETag are safe to use as names in the cache.
struct RemoteFile {
  std::string name;
  bool exists = false;
  std::string commit{};  // for a file that does not exist, a mirror may leave it empty
  std::string etag{};
  std::optional<int64_t> size{};
};

/// Waits, but lets an Interruption end the wait.
void pause_for(double seconds);

class Client {
 public:
  /// The observer must outlive the client.
  Client(Reference model, Access access, const Observer& observer);

  /// Asks about a file. A caller that has a cached copy to fall back on is `in_a_hurry`, and gets
  /// one short attempt.
  RemoteFile look_up(const std::string& revision, const std::string& name, bool in_a_hurry = false);

  /// Downloads a file to `destination`, which appears only once it is whole and verified.
  void download(const RemoteFile& file, const std::filesystem::path& destination);

 private:
  std::string url_of(const std::string& revision, const std::string& name) const;
  /// Sends a request and follows its redirects, until a response is none or `is_enough` accepts it.
  Response follow(Request request, const std::function<bool(const Response&)>& is_enough = {});
  [[noreturn]] void throw_for_status(const Response& response, const std::string& name) const;
  RemoteFile look_up_once(const std::string& revision, const std::string& name, bool in_a_hurry);
  void download_rest(const RemoteFile& file, PartialFile& partial);
  /// Waits before another attempt, or fails if `failures` in a row are too many.
  void wait_to_retry(const TransientError& error, int failures) const;
  void notify(const std::string& sentence) const;

  Reference model_;
  Access access_;
  const Observer& observer_;
  HttpSession session_;
  std::string origin_;
  bool has_answered_ = false;
};

}  // namespace passl::hub
