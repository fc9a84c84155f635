#include "jobs/training/saver.h"

#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "weights/checkpoint.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

/// So that after a power cut no checkpoint is ahead of its metrics.
void flush_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  fsync(file);
  close(file);
}

/// A second name takes no time and no room. Some file systems have only copies.
void keep_as(const fs::path& file, const fs::path& name) {
  std::error_code error;
  fs::create_directory(name.parent_path(), error);
  fs::remove(name, error);
  fs::create_hard_link(file, name, error);
  if (error) fs::copy_file(file, name, error);
  if (error) fs::remove(name, error);
}

}  // namespace

void Saver::save(const Store& store, const Labels& labels) {
  wait();
  write(store, labels);
}

void Saver::save_in_background(std::unique_ptr<Snapshot> snapshot, Labels labels) {
  wait();
  under_way_ = std::async(std::launch::async, [this, state = std::move(snapshot),
                                               labels = std::move(labels)]() mutable {
    write(std::exchange(state, nullptr)->store(), labels);
  });
}

void Saver::wait() {
  if (under_way_.valid()) under_way_.get();
}

bool Saver::has_just_saved() {
  if (!under_way_.valid() ||
      under_way_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return false;
  wait();
  return true;
}

// The state goes first: a folder with a backbone but no state is refused, not continued.
void Saver::write(const Store& store, const Labels& labels) {
  try {
    flush_to_disk(folder_.metrics());
    if (saved_ && saved_ != labels.step && kept_ > 1)
      keep_as(folder_.state(), folder_.earlier_state(*saved_));
    save_state(folder_.state(), store, labels.step, labels.state);
    saved_ = labels.step;
    int64_t kept = 1;
    for (const int64_t step : folder_.earlier_steps()) {
      std::error_code ignored;
      if (step >= labels.step || ++kept > kept_) fs::remove(folder_.earlier_state(step), ignored);
    }
    save_backbone(folder_.backbone(), store, labels.step, labels.backbone);
  } catch (const std::runtime_error& error) {
    fail("{}. Make room, or mend the folder, and --resume {}.", error.what(),
         saved_ ? fmt::format("continues from step {}", *saved_) : "goes on from what was saved");
  }
}

}  // namespace passl
