// A dataset of random bytes, for timing a step without any files.

#include "core/support/random.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

class Synthetic final : public Dataset {
 public:
  explicit Synthetic(int64_t count) : count_(count) {}

  int64_t size() const override { return count_; }
  std::string name(int64_t index) const override { return "synthetic#" + std::to_string(index); }
  Labels labels() const override { return {.obstacle = "it is noise"}; }
  uint64_t fingerprint() const override { return 0; }
  bool is_synthetic() const override { return true; }

  Picture fetch(int64_t index, const Demand& /*demand*/, Image& buffer) const override {
    constexpr int kSide = 224;
    buffer.reshape({kSide, kSide});
    Random random = Random(0).at("synthetic").at(index);
    for (int y = 0; y < kSide; ++y) random.fill_bytes(buffer.row(y));
    return Picture(buffer.view());
  }

 private:
  int64_t count_;
};

}  // namespace

std::unique_ptr<const Dataset> make_synthetic(int64_t count) {
  return std::make_unique<Synthetic>(count);
}

}  // namespace passl
