#pragma once

// One repository's part of Hugging Face's cache:
//
//   models--OWNER--NAME/blobs/ETAG              the bytes of a file
//                       snapshots/COMMIT/FILE   a link to a blob
//                       refs/REVISION           the commit of a branch or tag
//                       .no_exist/COMMIT/FILE   an empty file, if the commit has no such file
//   .locks/models--OWNER--NAME/ETAG.lock        held while a blob is downloaded

#include <filesystem>
#include <string>

namespace passl::hub {

/// The caller must have checked every name that it passes (names.h).
class RepositoryCache {
 public:
  RepositoryCache(const std::filesystem::path& root, const std::string& repository);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path blob(const std::string& etag) const;
  std::filesystem::path lock(const std::string& etag) const;

  /// Returns the commit that a revision had when it was last fetched, or "" if it never was.
  std::string commit_of(const std::string& revision) const;
  bool is_known_absent(const std::string& commit, const std::string& file) const;

  /// These two do nothing in a cache that cannot be written to, which is still good for reading.
  void record_revision(const std::string& revision, const std::string& commit) const;
  void record_absence(const std::string& commit, const std::string& file) const;

  /// Makes the folders that a download needs. Throws InputError if they cannot be written to.
  void prepare(const std::string& commit) const;
  /// Makes a blob appear as a file of a snapshot.
  void link(const std::string& etag, const std::string& commit, const std::string& file) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace passl::hub
