#include "jobs/training/checkpoints/checkpoint_writer.h"

#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "weights/checkpoint.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

void flush_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  fsync(file);
  close(file);
}

/// Gives `file` a second name with a hard link, which takes no time and no space. A file system
/// without links gets a copy. A failure is ignored, since it costs only an earlier state.
void keep_as(const fs::path& file, const fs::path& name) {
  std::error_code error;
  fs::create_directory(name.parent_path(), error);
  fs::remove(name, error);
  fs::create_hard_link(file, name, error);
  if (error) fs::copy_file(file, name, error);
  if (error) fs::remove(name, error);
}

}  // namespace

void CheckpointWriter::write(const Store& store, const Header& header) {
  wait();
  write_files(store, header);
}

void CheckpointWriter::write_in_background(std::unique_ptr<Snapshot> snapshot, Header header) {
  wait();
  background_ = std::async(std::launch::async, [this, state = std::move(snapshot),
                                                header = std::move(header)]() mutable {
    // The copy is freed as soon as it is written, and not when the future is collected.
    write_files(std::exchange(state, nullptr)->store(), header);
  });
}

void CheckpointWriter::wait() {
  if (background_.valid()) background_.get();
}

bool CheckpointWriter::has_just_finished() {
  if (!background_.valid() ||
      background_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return false;
  wait();
  return true;
}

// The state is written first, because --resume refuses a folder that has a backbone but no state.
void CheckpointWriter::write_files(const Store& store, const Header& header) {
  try {
    // After a power cut, no checkpoint may be ahead of its metrics.
    flush_to_disk(folder_.metrics());
    if (saved_step_ && saved_step_ != header.step && kept_ > 1)
      keep_as(folder_.state(), folder_.earlier_state(*saved_step_));
    save_state(folder_.state(), store, header.step, header.state);
    saved_step_ = header.step;
    // A state at or past this step is left from before the run went back, and is removed too.
    int64_t kept = 1;
    for (const int64_t step : folder_.earlier_steps()) {
      std::error_code ignored;
      if (step >= header.step || ++kept > kept_) fs::remove(folder_.earlier_state(step), ignored);
    }
    save_backbone(folder_.backbone(), store, header.step, header.backbone);
  } catch (const std::runtime_error& error) {
    fail("{}. Make room, or mend the folder, and --resume {}.", error.what(),
         saved_step_ ? fmt::format("continues from step {}", *saved_step_)
                     : "goes on from what was saved");
  }
}

}  // namespace passl
