#include "weights/hub/client.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "core/support/error.h"
#include "core/support/interruption.h"
#include "core/support/stopwatch.h"
#include "weights/hub/names.h"
#include "weights/hub/partial_file.h"

namespace passl::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kMostAttempts = 6;
constexpr int kMostAttemptsUnanswered = 3;  // without a network, more would only delay the error
constexpr int64_t kLongestWait = 600;       // seconds
constexpr int kHurriedConnectTimeout = 3;   // seconds
constexpr int kHurriedTimeout = 10;         // seconds

/// Removes the quotes around an ETag, and the mark of a weak one.
std::string bare_etag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

/// Takes what a response says of a file, unless an earlier response on the way has said it. The
/// plain ETag and length of a redirect describe the redirect itself.
void learn_from(const Response& response, RemoteFile& file) {
  if (file.commit.empty()) file.commit = response.header("x-repo-commit");
  if (file.etag.empty()) file.etag = bare_etag(response.header("x-linked-etag"));
  if (!file.size) file.size = response.number("x-linked-size");
  if (!response.is_success()) return;
  if (file.etag.empty()) file.etag = bare_etag(response.header("etag"));
  if (!file.size) file.size = response.number("content-length");
}

}  // namespace

void pause_for(double seconds) {
  for (const Stopwatch watch; watch.seconds() < seconds;) {
    Interruption::check();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

Client::Client(Reference model, Access access, const Observer& observer)
    : model_(std::move(model)),
      access_(std::move(access)),
      observer_(observer),
      origin_(origin_of(access_.endpoint)) {
  // The value is not shown, because it may hold a password.
  if (origin_.empty()) reject("HF_ENDPOINT must be a URL that starts with https:// or http://.");
}

void Client::notify(const std::string& sentence) const {
  if (observer_.notice) observer_.notice(sentence);
}

std::string Client::url_of(const std::string& revision, const std::string& name) const {
  std::string url = fmt::format("{}/{}/resolve/", access_.endpoint, model_.repository);
  for (const char c : revision) url += c == '/' ? std::string("%2F") : std::string(1, c);
  return url + "/" + name;
}

Response Client::follow(Request request, const std::function<bool(const Response&)>& is_enough) {
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    const std::string origin = origin_of(request.url);
    request.token = origin == origin_ ? access_.token : "";
    Response response = session_.send(request);
    has_answered_ = true;
    if ((is_enough && is_enough(response)) || response.redirect.empty()) {
      // A refusal by a file store says nothing about the model or the user. Its signed address may
      // have expired, and the next attempt gets a new one.
      if (origin != origin_ && response.status >= 400 && response.status != 416 &&
          response.header("x-error-code").empty()) {
        throw TransientError(fmt::format("{} answered with status {}", origin, response.status),
                             response.retry_after());
      }
      return response;
    }
    const std::string next = origin_of(response.redirect);
    if (next.empty() || (origin.starts_with("https:") && !next.starts_with("https:"))) {
      fail("cannot fetch hf:{}: {} redirects to an address that is not HTTPS. Check HF_ENDPOINT.",
           model_.repository, origin);
    }
    request.url = response.redirect;
  }
  fail("cannot fetch hf:{}: {} redirects more than {} times. Check HF_ENDPOINT.", model_.repository,
       origin_, kMostRedirects);
}

// No text from the server goes into a message, because it could repeat the token.
void Client::throw_for_status(const Response& response, const std::string& name) const {
  const int status = response.status;
  const std::string& repository = model_.repository;
  const std::string code = response.header("x-error-code");
  if (status == 408 || status == 429 || status >= 500) {
    throw TransientError(fmt::format("{} answered with status {}{}", origin_, status,
                                     status == 429 ? ", too many requests" : ""),
                         response.retry_after());
  }
  const std::string remedy =
      access_.token.empty() ? "set HF_TOKEN to a token that may read it"
                            : fmt::format("check that the token in {} is valid and may read it",
                                          access_.token_source);
  if (code == "GatedRepo") {
    reject("hf:{} is gated (status {}). Accept its terms on its page of the hub, and {}.",
           repository, status, remedy);
  }
  if (code == "RevisionNotFound") {
    reject("hf:{} has no revision '{}'. Name one of its branches, tags or commits.", repository,
           model_.revision);
  }
  if (status == 401 || status == 403 || code == "RepoNotFound") {
    reject(
        "{} has no model {}, or does not let you read it (status {}). Check the name. If the "
        "model is private, {}.",
        origin_, repository, status, remedy);
  }
  fail("cannot fetch {} of hf:{}: {} answered with status {}. Check HF_ENDPOINT and your proxy.",
       name, repository, origin_, status);
}

void Client::wait_to_retry(const TransientError& error, int failures) const {
  const double seconds =
      error.retry_after ? static_cast<double>(*error.retry_after) : 0.25 * (1 << failures);
  if (seconds > kLongestWait) {
    fail("cannot fetch hf:{}: {}. It asks for a wait of {:.0f} minutes, so try again then.",
         model_.repository, error.what(), seconds / 60);
  }
  if (failures >= (has_answered_ ? kMostAttempts : kMostAttemptsUnanswered)) {
    fail(
        "cannot fetch hf:{}: {}. Check the network and any proxy, and try again. Or give the path "
        "of a folder that holds the model.",
        model_.repository, error.what());
  }
  notify(
      fmt::format("hf:{}: {}. Trying again in {:g} s.", model_.repository, error.what(), seconds));
  pause_for(seconds);
}

RemoteFile Client::look_up_once(const std::string& revision, const std::string& name,
                                bool in_a_hurry) {
  const int limit = access_.metadata_timeout;
  RemoteFile file{.name = name};
  const Response response =
      follow({.url = url_of(revision, name),
              .connect_timeout = in_a_hurry ? std::min(limit, kHurriedConnectTimeout) : limit,
              .timeout = in_a_hurry ? std::min(limit, kHurriedTimeout) : limit},
             [&](const Response& each) {
               learn_from(each, file);
               return !file.commit.empty() && !file.etag.empty() && file.size.has_value();
             });
  const std::string code = response.header("x-error-code");
  file.exists = response.is_success() || !response.redirect.empty();
  if (!file.exists && (response.status != 404 || (!code.empty() && code != "EntryNotFound")))
    throw_for_status(response, name);

  const bool is_described = is_plain_name(file.etag) && file.etag.find('.') == std::string::npos &&
                            (file.size || is_checksum(file.etag));
  if (file.exists ? !is_commit(file.commit) || !is_described
                  : !is_commit(file.commit) && !file.commit.empty()) {
    fail(
        "{} does not answer like a hub: it gave no valid commit, ETag or size for {} of hf:{}. "
        "Check HF_ENDPOINT and your proxy.",
        origin_, name, model_.repository);
  }
  if (is_commit(revision) && !file.commit.empty() && file.commit != revision) {
    fail("{} was asked for commit {} of hf:{}, but offered {}. Check HF_ENDPOINT.", origin_,
         revision, model_.repository, file.commit);
  }
  return file;
}

RemoteFile Client::look_up(const std::string& revision, const std::string& name, bool in_a_hurry) {
  for (int failures = 1;; ++failures) {
    try {
      return look_up_once(revision, name, in_a_hurry);
    } catch (const TransientError& error) {
      if (in_a_hurry) throw;
      wait_to_retry(error, failures);
    }
  }
}

void Client::download_rest(const RemoteFile& file, PartialFile& partial) {
  const int64_t total = file.size.value_or(-1);
  if (partial.size() > total) partial.clear();  // which is always so if the size is unknown
  if (partial.size() == total) return;
  partial.require_room(total);

  const bool is_shown = observer_.progress && total > 0 && !file.name.ends_with(".json");
  const Stopwatch watch;
  int64_t start = partial.size();
  bool has_begun = false;
  const auto receive = [&](const Response& response, std::string_view bytes) {
    if (!std::exchange(has_begun, true) && start > 0 &&
        !response.header("content-range").starts_with(fmt::format("bytes {}-", start))) {
      partial.clear();
      start = 0;
      // Status 200 brings the whole file, from a server that does not do ranges.
      if (response.status != 200) throw TransientError("the server sent the wrong part of a file");
    }
    if (total >= 0 && partial.size() + std::ssize(bytes) > total) {
      partial.clear();
      throw TransientError(fmt::format("{} is longer than the hub said", file.name));
    }
    partial.append(bytes);
    if (is_shown)
      observer_.progress(file.name, partial.size() - start, total - start, watch.seconds());
  };
  // Asking by commit gets the same file even if the branch has moved on.
  const Response response = follow({.url = url_of(file.commit, file.name),
                                    .first_byte = start,
                                    .connect_timeout = access_.download_timeout,
                                    .timeout = access_.download_timeout,
                                    .receive = receive});
  if (response.status == 416) {
    partial.clear();
    throw TransientError(fmt::format("the server cannot resume {}", file.name));
  }
  if (!response.is_success()) throw_for_status(response, file.name);
  if (partial.size() < total) throw TransientError(fmt::format("{} ended early", file.name));
}

void Client::download(const RemoteFile& file, const std::filesystem::path& destination) {
  PartialFile partial(destination);
  const bool can_verify = is_checksum(file.etag);
  if (!can_verify) {
    notify(fmt::format("{} gives no checksum for {} of hf:{}, so only its size is checked.",
                       origin_, file.name, model_.repository));
    partial.clear();  // nothing could show that what an earlier process left is sound
  }
  bool was_damaged = false;
  int failures = 0;
  for (int64_t furthest = partial.size();;) {
    try {
      download_rest(file, partial);
    } catch (const TransientError& error) {
      // A download that gets further each time is never given up.
      failures = partial.size() > furthest ? 0 : failures + 1;
      furthest = std::max(furthest, partial.size());
      wait_to_retry(error, failures);
      continue;
    }
    if (!can_verify || partial.has_checksum(file.etag)) break;
    partial.clear();
    furthest = 0;
    if (std::exchange(was_damaged, true)) {
      fail(
          "{} of hf:{} arrived twice with a wrong checksum, and was deleted. The server or a proxy "
          "has a damaged copy. Try again later, or check HF_ENDPOINT.",
          file.name, model_.repository);
    }
    notify(fmt::format("{} of hf:{} has a wrong checksum. Downloading it again.", file.name,
                       model_.repository));
  }
  partial.commit();
}

}  // namespace passl::hub
