#include "weights/hub/cache.h"

#include <fstream>

#include <unistd.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "weights/hub/names.h"

namespace passl::hub {

namespace fs = std::filesystem;

RepositoryCache::RepositoryCache(const fs::path& root, const std::string& repository) {
  const std::string name = ("models--" + repository).replace(8 + repository.find('/'), 1, "--");
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

fs::path RepositoryCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path RepositoryCache::blob(const std::string& etag) const { return folder_ / "blobs" / etag; }

fs::path RepositoryCache::lock(const std::string& etag) const { return locks_ / (etag + ".lock"); }

std::string RepositoryCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const std::string commit = read_start(folder_ / "refs" / revision, 40);
  return is_commit(commit) ? commit : "";
}

bool RepositoryCache::is_known_absent(const std::string& commit, const std::string& file) const {
  return is_there(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::record_revision(const std::string& revision,
                                      const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path ref = folder_ / "refs" / revision;
  std::error_code error;
  fs::create_directories(ref.parent_path(), error);
  if (error || access(ref.parent_path().c_str(), W_OK) != 0) return;
  try {
    write_atomically(ref, commit);
  } catch (const std::runtime_error&) {
    // Without locks, another process that writes the same commit may take the file away.
    if (commit_of(revision) != commit) throw;
  }
}

void RepositoryCache::record_absence(const std::string& commit, const std::string& file) const {
  const fs::path markers = folder_ / ".no_exist" / commit;
  std::error_code ignored;
  fs::create_directories(markers, ignored);
  std::ofstream(markers / file).close();
}

void RepositoryCache::prepare(const std::string& commit) const {
  for (const fs::path& folder : {folder_ / "blobs", snapshot(commit), locks_}) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error || access(folder.c_str(), W_OK) != 0) {
      reject("cannot write to the folder {}: {}. Set HF_HUB_CACHE to a folder of your own.",
             folder.string(), error ? error.message() : last_system_error());
    }
  }
}

void RepositoryCache::link(const std::string& etag, const std::string& commit,
                           const std::string& file) const {
  const fs::path path = snapshot(commit) / file;
  if (is_there(path)) return;
  std::error_code error;
  if (fs::is_symlink(path, error)) fs::remove(path, error);  // its blob was deleted
  fs::create_symlink(fs::path("../../blobs") / etag, path, error);
  // Where the file system has no links, the snapshot holds the file itself.
  if (error == std::errc::operation_not_permitted || error == std::errc::operation_not_supported ||
      error == std::errc::function_not_supported) {
    fs::rename(blob(etag), path, error);
  }
  if (!is_there(path)) fail("cannot write {}: {}", path.string(), error.message());
}

}  // namespace passl::hub
