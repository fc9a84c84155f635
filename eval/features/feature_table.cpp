#include "eval/features/feature_table.h"

#include <cstdlib>
#include <numeric>

#include <unistd.h>

#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {
namespace {

constexpr int64_t kChunkValues = int64_t{1} << 22U;

std::string scratch_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

void check_io(bool succeeded) {
  if (succeeded) return;
  fail(
      "cannot keep the features in {}: {}. Set TMPDIR to a folder with room, or raise --memory-gb.",
      scratch_folder(), last_system_error());
}

std::FILE* open_unlinked_file() {
  std::string path = scratch_folder() + "/passl-features-XXXXXX";
  const int descriptor = mkstemp(path.data());
  check_io(descriptor >= 0);
  unlink(path.c_str());
  return fdopen(descriptor, "wb");
}

}  // namespace

FeatureTable::FeatureTable(int64_t columns, size_t budget_bytes)
    : columns_(columns),
      rows_in_chunk_(std::max<int64_t>(1, kChunkValues / columns)),
      most_in_memory_(static_cast<int64_t>(budget_bytes / row_bytes())) {}

size_t FeatureTable::bytes_in_memory() const {
  return std::min(std::ssize(labels_), most_in_memory_) * row_bytes();
}

void FeatureTable::append(std::span<const float> features, int32_t label) {
  if (std::ssize(labels_) >= most_in_memory_) {
    if (!file_) file_.reset(open_unlinked_file());
    check_io(file_ && std::fwrite(features.data(), row_bytes(), 1, file_.get()) == 1);
  } else {
    if (labels_.size() % rows_in_chunk_ == 0)
      chunks_.emplace_back(Matrix{columns_}).values.reserve(rows_in_chunk_ * columns_);
    chunks_.back().append(features);
  }
  labels_.push_back(label);
}

void FeatureTable::read(int64_t row, std::span<float> features) const {
  if (row < most_in_memory_) {
    std::ranges::copy(chunks_[row / rows_in_chunk_].row(row % rows_in_chunk_), features.begin());
    return;
  }
  const auto bytes = static_cast<ssize_t>(row_bytes());
  check_io(pread(fileno(file_.get()), features.data(), bytes, (row - most_in_memory_) * bytes) ==
           bytes);
}

Examples FeatureTable::examples(ProcessGroup& process_group) {
  if (file_) check_io(std::fflush(file_.get()) == 0);
  const std::vector<int64_t> counts = process_group.all_gather(std::ssize(labels_), kEvaluation);
  const int64_t first = std::reduce(counts.begin(), counts.begin() + process_group.rank());
  return {columns_, joined(process_group, labels_),
          [this, first](int64_t row, std::span<float> features) {
            const bool is_own = row >= first && row < first + std::ssize(labels_);
            if (is_own) read(row - first, features);
            return is_own;
          }};
}

}  // namespace passl
