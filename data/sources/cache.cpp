#include "data/sources/cache.h"

#include <algorithm>
#include <atomic>
#include <new>

#include <sys/mman.h>

#include "core/graph/tensor_type.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace passl {
namespace {

class Cache final : public WrappedDataset {
 public:
  Cache(const Dataset& source, size_t budget)
      : WrappedDataset(source),
        budget_(std::max<size_t>(budget, 1)),
        // Physical memory is used only as pages are written.
        memory_(static_cast<uint8_t*>(mmap(nullptr, budget_, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
        kept_(source.size()) {
    if (memory_ == MAP_FAILED) {
      fail("cannot set aside {} for the image cache: {}. Lower data.cache_gb.",
           format_bytes(budget), last_system_error());
    }
    madvise(memory_, budget_, MADV_HUGEPAGE);
  }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() override { munmap(memory_, budget_); }

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override {
    if (const ImageView* kept = kept_[index].load(std::memory_order_acquire)) return Picture(*kept);
    if (used_ >= budget_) return source_.fetch(index, demand, buffer);

    const ImageView whole = source_.fetch(index, {}, buffer).pixels;
    const size_t bytes = ceil_div<size_t>(sizeof(ImageView) + whole.bytes(), 64) * 64;
    const size_t start = used_.fetch_add(bytes);
    if (start + bytes > budget_) return Picture(whole);
    uint8_t* const pixels = memory_ + start + sizeof(ImageView);
    const size_t stride = whole.row(0).size();
    for (int y = 0; y < whole.size.height; ++y)
      std::ranges::copy(whole.row(y), pixels + y * stride);
    kept_[index].store(new (memory_ + start) ImageView{pixels, whole.size, stride, whole.type},
                       std::memory_order_release);
    return Picture(whole);
  }

 private:
  size_t budget_;
  uint8_t* memory_;
  mutable std::atomic<size_t> used_ = 0;
  mutable std::vector<std::atomic<const ImageView*>> kept_;
};

}  // namespace

std::unique_ptr<const Dataset> with_cache(const Dataset& source, size_t budget) {
  return std::make_unique<Cache>(source, budget);
}

}  // namespace passl
