#pragma once

#include <filesystem>
#include <map>

#include "core/runtime/backend.h"
#include "core/support/stopwatch.h"

namespace passl {

/// Another back end, with every kernel timed. It waits for each, and so hides what a GPU gains from
/// running ahead.
class Profiler final : public Backend {
 public:
  explicit Profiler(Backend& timed) : timed_(timed), flag_(timed.allocate(1)) {}

  /// The first step, which warms everything up, counts only if there is no other.
  void end_step();
  /// Time by operation, and then the costliest kernels.
  std::string table() const;
  /// The first few steps, in the format of Chrome's traces, which Perfetto opens.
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
  bool runs_ahead() const override { return timed_.runs_ahead(); }
  std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes) override {
    return timed_.make_upload_queue(bytes);
  }
  std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes) override {
    return timed_.make_download_queue(bytes);
  }

 private:
  /// An operation's name, and its operands.
  using Label = std::pair<std::string, std::string>;

  struct Total {
    double seconds = 0;
    double launches = 0;
    double flops = 0;  // as a direct algorithm would do them
  };

  struct Event {
    const Label* label;
    double start;
    double end;
  };

  void note(const Label& label, double start);

  Backend& timed_;
  Buffer flag_;  // reading it waits for the device
  Stopwatch clock_;
  std::map<Label, Total> totals_;
  std::map<Label, Total> first_step_;
  std::vector<Event> events_;
  int64_t steps_ = 0;
  double begun_ = 0;  // when the first kernel started
  double warm_ = 0;   // when the first step ended
  double ended_ = 0;  // and the last
};

}  // namespace passl
