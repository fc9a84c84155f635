#include "data/index/feature_cache.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <random>
#include <tuple>
#include <unordered_map>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

namespace passl {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostFeatureFiles = 4096;

/// Returns the folder, or an empty path if it cannot be made this user's alone.
fs::path private_feature_folder() {
  const fs::path all = cache_folder();
  if (all.empty()) return {};
  std::error_code ignored;
  fs::create_directories(all, ignored);
  fs::path folder = all / "features";
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
    return {};
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 && chmod(folder.c_str(), S_IRWXU) != 0) return {};
  return folder;
}

/// Lists the files whose names end in one of the ways that ours do.
std::vector<fs::path> feature_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error)) {
    const std::string& name = each->path().native();
    if (name.ends_with(".features") || name.ends_with(".features.partial"))
      files.emplace_back(name);
  }
  return files;
}

template <class T>
bool read_values_at(std::ifstream& file, size_t offset, std::vector<T>& values) {
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(T)));
  return file.good();
}

}  // namespace

FeatureCache::FeatureCache(const std::string& model, int64_t columns, size_t limit_bytes)
    : folder_(limit_bytes > 0 ? private_feature_folder() : fs::path()),
      model_(XXH3_64bits_withSeed(model.data(), model.size(), columns)),
      columns_(columns),
      limit_bytes_(limit_bytes) {}

bool FeatureCache::can_hold(int64_t rows) const {
  return !folder_.empty() && rows * bytes_for_each_row() <= limit_bytes_;
}

uint64_t FeatureCache::checksum_of(const Entry& entry, std::span<const float> features) const {
  const std::array key{model_, entry.content, entry.note};
  return XXH3_64bits_withSeed(features.data(), features.size_bytes(),
                              XXH3_64bits(key.data(), sizeof key));
}

void FeatureCache::find(std::span<const uint64_t> contents, const Sink& sink) const {
  std::unordered_multimap<uint64_t, int64_t> wanted;
  for (int64_t i = 0; i < std::ssize(contents); ++i) wanted.emplace(contents[i], i);
  const std::string prefix = fmt::format("{:016x}-", model_);
  std::vector<float> row(columns_);
  const size_t row_bytes = row.size() * sizeof(float);
  for (const fs::path& path : feature_files_in(folder_)) {
    if (!path.filename().native().starts_with(prefix) || path.extension() != ".features") continue;
    std::error_code error;
    const size_t bytes = fs::file_size(path, error);
    std::ifstream file(path, std::ios::binary);
    std::vector<Entry> entries(error ? 0 : bytes / bytes_for_each_row());
    if (!read_values_at(file, entries.size() * row_bytes, entries)) continue;
    const size_t wanted_before = wanted.size();
    for (size_t i = 0; i < entries.size(); ++i) {
      const auto [first, end] = wanted.equal_range(entries[i].content);
      if (first == end || !read_values_at(file, i * row_bytes, row) ||
          entries[i].checksum != checksum_of(entries[i], row))
        continue;
      for (auto each = first; each != end; ++each)
        sink(each->second, row, static_cast<uint16_t>(entries[i].note));
      wanted.erase(first, end);
    }
    if (wanted.size() < wanted_before)
      fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  }
}

void FeatureCache::add(uint64_t content, std::span<const float> features, uint16_t note) try {
  if (content == 0 || !can_hold(std::ssize(added_) + 1)) return;
  if (!file_) {
    std::random_device random;
    file_ = std::make_unique<AtomicFile>(
        folder_ / fmt::format("{:016x}-{:08x}{:08x}.features", model_, random(), random()));
  }
  file_->write(std::as_bytes(features));
  Entry& entry = added_.emplace_back(Entry{.content = content, .note = note});
  entry.checksum = checksum_of(entry, features);
} catch (const std::runtime_error&) {
  file_.reset();
  folder_.clear();
}

void FeatureCache::commit(const std::set<uint64_t>& withdrawn) {
  for (Entry& entry : added_) entry = withdrawn.contains(entry.content) ? Entry{} : entry;
  try {
    if (file_) {
      file_->write(std::as_bytes(std::span(added_)));
      file_->commit();
    }
  } catch (const std::runtime_error&) {
    folder_.clear();
  }
  file_.reset();
  added_.clear();
  trim();
}

void FeatureCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, size_t, fs::path>> files;
  std::error_code error;
  for (const fs::path& path : feature_files_in(folder_)) {
    const size_t bytes = fs::file_size(path, error);
    if (!error) files.emplace_back(fs::last_write_time(path, error), bytes, path);
  }
  std::ranges::sort(files, std::greater{});
  size_t total = 0;
  size_t count = 0;
  for (const auto& [time, bytes, path] : files) {
    total += bytes;
    if (total > limit_bytes_ || ++count > kMostFeatureFiles) fs::remove(path, error);
  }
}

}  // namespace passl
