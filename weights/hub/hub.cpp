#include "weights/hub/hub.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "core/support/error.h"
#include "core/support/file_lock.h"
#include "core/support/files.h"
#include "core/support/interruption.h"
#include "weights/hub/cache.h"
#include "weights/hub/client.h"
#include "weights/hub/environment.h"
#include "weights/hub/model_files.h"

namespace passl::hub {
namespace {

/// What the cache holds of a model.
struct Cached {
  std::optional<Snapshot> snapshot{};
  std::string lacks{};  // if there is no snapshot, the first thing that is missing
};

/// A configuration that was never fetched is not taken for one that does not exist, because the
/// model would then run with the wrong preprocessing.
Cached find_cached(const RepositoryCache& cache, const std::string& commit) {
  if (commit.empty() || !is_there(cache.snapshot(commit))) return {.lacks = "it"};
  const std::filesystem::path folder = cache.snapshot(commit);
  const auto has = [&](const std::string& name) { return is_there(folder / name); };
  const auto knows = [&](const char* name) {
    return has(name) || cache.is_known_absent(commit, name);
  };
  if (!knows(kConfigFile)) return {.lacks = fmt::format("its {}", kConfigFile)};
  if (may_have_preprocessor(folder) && !has_preprocessor(folder)) {
    for (const char* name : {kPreprocessorFile, kProcessorFile}) {
      if (!knows(name)) return {.lacks = fmt::format("its {}", name)};
    }
  }
  for (const char* name : kWeightFiles) {
    if (has(name) && std::ranges::all_of(shards_of(folder / name), has))
      return {.snapshot = Snapshot{.folder = folder, .weights = folder / name, .commit = commit}};
  }
  return {.lacks = "its weights"};
}

/// Brings the files of one commit of a model into the cache.
class Fetcher {
 public:
  Fetcher(const Reference& model, const RepositoryCache& cache, const Observer& observer)
      : model_(model),
        cache_(cache),
        observer_(observer),
        client_(model, access_from_environment(), observer) {}

  /// Asks which commit the revision has now. All later requests are for that commit.
  const std::string& resolve(bool in_a_hurry) {
    first_answer_ = client_.look_up(model_.revision, kConfigFile, in_a_hurry);
    for (const char* name : kWeightFiles) {
      if (!first_answer_.commit.empty()) break;
      first_answer_ = client_.look_up(model_.revision, name, in_a_hurry);
    }
    if (first_answer_.commit.empty()) {
      reject("the hub has no model {} at revision '{}' (status 404). Check the name.",
             model_.repository, model_.revision);
    }
    return commit();
  }

  Snapshot download() {
    const std::filesystem::path folder = cache_.snapshot(commit());
    obtain(kConfigFile);
    if (may_have_preprocessor(folder)) {
      obtain(kPreprocessorFile);
      obtain(kProcessorFile);
    }
    if (observer_.check_config && is_there(folder / kConfigFile)) observer_.check_config(folder);
    for (const char* name : kWeightFiles) {
      if (!obtain(name)) continue;
      for (const std::string& shard : shards_of(folder / name)) {
        if (obtain(shard)) continue;
        reject("hf:{} lacks the shard {} that its {} names. Try another revision.",
               model_.repository, shard, name);
      }
      return {.folder = folder, .weights = folder / name, .commit = commit()};
    }
    reject(
        "hf:{} has neither model.safetensors nor pytorch_model.bin, whole or in shards. If its "
        "weights have another name, download that file and give its path.",
        model_.repository);
  }

 private:
  const std::string& commit() const { return first_answer_.commit; }

  /// Puts a file into the snapshot. Returns false if the commit has no such file.
  bool obtain(const std::string& name) {
    if (is_there(cache_.snapshot(commit()) / name)) return true;
    if (cache_.is_known_absent(commit(), name)) return false;
    const RemoteFile file =
        name == first_answer_.name ? first_answer_ : client_.look_up(commit(), name);
    if (file.exists) {
      store(file);
    } else if (!file.commit.empty()) {  // a bare 404 may come from a proxy, and is not remembered
      cache_.record_absence(commit(), name);
    }
    return file.exists;
  }

  void store(const RemoteFile& file) {
    cache_.prepare(commit());
    for (bool has_told = false;; pause_for(0.1)) {
      const FileLock lock(cache_.lock(file.etag), FileLock::give_up);
      if (!lock.is_taken_by_another()) {
        store_under_lock(file);
        return;
      }
      if (observer_.notice && !file.name.ends_with(".json") && !std::exchange(has_told, true)) {
        observer_.notice(fmt::format("Waiting for another process to download {} of hf:{}.",
                                     file.name, model_.repository));
      }
    }
  }

  void store_under_lock(const RemoteFile& file) {
    if (is_there(cache_.snapshot(commit()) / file.name)) return;
    // Another commit may have the same file.
    const std::filesystem::path blob = cache_.blob(file.etag);
    std::error_code error;
    const auto size = static_cast<int64_t>(std::filesystem::file_size(blob, error));
    if (error || size != file.size.value_or(size)) client_.download(file, blob);
    cache_.link(file.etag, commit(), file.name);
  }

  const Reference& model_;
  const RepositoryCache& cache_;
  const Observer& observer_;
  Client client_;
  RemoteFile first_answer_;
};

}  // namespace

Snapshot fetch(const Reference& model, const Observer& observer) {
  // The names become paths, and the caller may have built the reference by hand.
  parse_reference(fmt::format("hf:{}@{}", model.repository, model.revision));
  const RepositoryCache cache(cache_root(), model.repository);
  const Cached cached = find_cached(cache, cache.commit_of(model.revision));
  if (cached.snapshot && (is_offline() || cached.snapshot->commit == model.revision))
    return *cached.snapshot;
  if (is_offline()) {
    reject(
        "hf:{}@{} cannot be opened offline, because {} does not hold {}. Run once with a network, "
        "and without HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE.",
        model.repository, model.revision, cache.folder().string(), cached.lacks);
  }

  // A cancellation must not be mistaken for a failure of the network, whatever its type.
  bool is_cancelled = false;
  const Interruption watcher([&] {
    try {
      Interruption::check();
    } catch (...) {
      is_cancelled = true;
      throw;
    }
  });
  std::unique_ptr<Fetcher> fetcher;
  std::string commit;
  try {
    fetcher = std::make_unique<Fetcher>(model, cache, observer);
    commit = fetcher->resolve(cached.snapshot.has_value());
  } catch (const std::runtime_error& error) {
    if (!cached.snapshot || is_cancelled) throw;
    if (observer.notice) {
      const std::string_view reason = error.what();
      observer.notice(fmt::format("Using the cached copy of hf:{}, which may be out of date: {}{}",
                                  model.repository, reason, reason.ends_with('.') ? "" : "."));
    }
    return *cached.snapshot;
  }

  const Cached current = find_cached(cache, commit);
  Snapshot snapshot = current.snapshot ? *current.snapshot : fetcher->download();
  // The revision moves last, so that an update which fails leaves the old commit for offline use.
  cache.record_revision(model.revision, commit);
  return snapshot;
}

}  // namespace passl::hub
