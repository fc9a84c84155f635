// Reads the binary files of CIFAR-10 and CIFAR-100.

#include <algorithm>
#include <utility>

#include <zlib.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/sources/lists/table_rows.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

constexpr int kSide = 32;
constexpr size_t kPlane = kSide * kSide;

/// Each record is one label byte, or CIFAR-100's coarse and fine label bytes, followed by the
/// pixels as [3, 32, 32].
class Cifar final : public Dataset {
 public:
  explicit Cifar(fs::path path) : path_(std::move(path)), records_(read_file(path_)) {
    if (!fits(1, 10) && !fits(2, 100)) {
      reject(
          "{} is damaged, or is not one of CIFAR's binary files: its {} bytes are not records of a "
          "label and 3,072 values. Fetch it again.",
          path_.string(), records_.size());
    }
  }

  int64_t size() const override { return static_cast<int64_t>(records_.size() / record_bytes()); }
  std::string name(int64_t index) const override {
    return fmt::format("{}#{}", path_.string(), index);
  }
  uint64_t fingerprint() const override { return crc32_z(0, record(0), records_.size()); }

  Picture fetch(int64_t index, const Demand& /*demand*/, Image& buffer) const override {
    buffer.reshape({kSide, kSide});
    const uint8_t* planes = record(index) + label_bytes_;
    uint8_t* rgb = buffer.row(0).data();
    for (size_t i = 0; i < kPlane; ++i) {
      for (size_t c = 0; c < 3; ++c) rgb[3 * i + c] = planes[c * kPlane + i];
    }
    return Picture(buffer.view());
  }

  Labels labels() const override {
    std::vector<std::string> names;
    const fs::path list =
        path_.parent_path() / (label_bytes_ == 1 ? "batches.meta.txt" : "fine_label_names.txt");
    if (is_there(list)) {
      for (TableRows rows(list, TableRows::kWholeLine); rows.next();) names.emplace_back(rows[0]);
    }
    LabelMaker labels;
    for (int64_t i = 0; i < size(); ++i) {
      const size_t number = label_of(i);
      labels.add(number < names.size() ? names[number] : std::to_string(number));
    }
    return labels.finish();
  }

 private:
  size_t record_bytes() const { return label_bytes_ + 3 * kPlane; }
  const uint8_t* record(int64_t index) const {
    return reinterpret_cast<const uint8_t*>(records_.data()) + index * record_bytes();
  }
  int label_of(int64_t index) const { return record(index)[label_bytes_ - 1]; }

  /// Adopts this number of label bytes, and returns whether the file is then a whole number of
  /// valid records.
  bool fits(size_t label_bytes, int classes) {
    label_bytes_ = label_bytes;
    if (records_.empty() || records_.size() % record_bytes() != 0) return false;
    for (int64_t i = 0; i < size(); ++i) {
      if (label_of(i) >= classes) return false;
    }
    return true;
  }

  fs::path path_;
  std::string records_;
  size_t label_bytes_ = 1;
};

}  // namespace

Source open_cifar(const fs::path& path) { return std::make_unique<Cifar>(path); }

}  // namespace passl
