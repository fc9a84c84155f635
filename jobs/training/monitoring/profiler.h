#pragma once

#include <filesystem>
#include <map>

#include "core/runtime/backend.h"
#include "core/support/stopwatch.h"

/// The timing behind `passl_train --profile`.
namespace passl {

/// Wraps a back end and times each of its kernels. It waits for every kernel to end, so it hides
/// what a GPU gains when the host runs ahead.
class Profiler final : public Backend {
 public:
  explicit Profiler(Backend& timed) : timed_(timed), flag_(timed.allocate(1)) {}

  /// Marks the end of a step. The first step is a warm-up, and counts only if there is no other.
  void end_step();
  /// Formats the time of each kind of operation, and then the costliest kernels.
  std::string table() const;
  /// Writes the launches of the first steps in Chrome's trace format, which Perfetto opens.
  void write_trace(const std::filesystem::path& path) const;

  std::string description() const override { return timed_.description(); }
  size_t memory_limit() const override { return timed_.memory_limit(); }
  size_t memory_in_use() const override { return timed_.memory_in_use(); }
  Buffer allocate(size_t bytes) override { return timed_.allocate(bytes); }
  void upload(std::byte* device, std::span<const std::byte> host) override {
    timed_.upload(device, host);
  }
  void download(std::span<std::byte> host, const std::byte* device) override {
    timed_.download(host, device);
  }
  Kernel prepare(const Operation& operation) override;
  std::optional<Kernel> prepare_folded(const Operation& conv, const Operation& norm) override;
  bool runs_ahead() const override { return timed_.runs_ahead(); }
  std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes) override {
    return timed_.make_upload_queue(bytes);
  }
  std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes) override {
    return timed_.make_download_queue(bytes);
  }

 private:
  /// A kernel is identified by its operation's name and the types of its operands.
  using Label = std::pair<std::string, std::string>;

  struct Total {
    double seconds = 0;
    double launches = 0;
    double flops = 0;  // counted as a direct algorithm would do them

    Total& operator+=(const Total& other) {
      seconds += other.seconds;
      launches += other.launches;
      flops += other.flops;
      return *this;
    }
  };

  struct Event {
    const Label* label;
    double start;
    double end;
  };

  Kernel with_timer(const Kernel& kernel, std::string_view name, const Operation& operation);
  void add_event(const Label& label, double start);

  Backend& timed_;
  Buffer flag_;  // one byte, whose download waits for the device
  Stopwatch clock_;
  std::map<Label, Total> totals_;
  std::map<Label, Total> first_step_;
  std::vector<Event> events_;
  int64_t steps_ = 0;
  double begun_ = 0;  // when the first kernel started
  double warm_ = 0;   // when the first step ended
  double ended_ = 0;  // when the last step ended
};

}  // namespace passl
