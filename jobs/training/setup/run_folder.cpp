#include "jobs/training/setup/run_folder.h"

#include <algorithm>
#include <charconv>

#include "core/support/error.h"
#include "core/support/files.h"
#include "recipe/yaml.h"

namespace passl {

std::filesystem::path RunFolder::earlier_state(int64_t step) const {
  return path_ / kEarlierFolder / fmt::format("{:08}.safetensors", step);
}

std::vector<int64_t> RunFolder::earlier_steps() const {
  std::vector<int64_t> steps;
  std::error_code none;
  for (const auto& file : std::filesystem::directory_iterator(path_ / kEarlierFolder, none)) {
    const std::string name = file.path().filename();
    int64_t step = 0;
    std::from_chars(name.data(), name.data() + name.size(), step);
    if (earlier_state(step).filename() == name) steps.push_back(step);
  }
  std::ranges::sort(steps, std::greater());
  return steps;
}

bool RunFolder::has_state() const { return is_there(state()) || !earlier_steps().empty(); }

bool RunFolder::holds_run() const {
  return is_there(config()) || is_there(metrics()) || has_state() || is_there(backbone());
}

void RunFolder::write_config(const std::string& yaml) const {
  write_atomically(config(), std::string(kConfigMark) + yaml);
}

bool is_written_config(const std::filesystem::path& path) {
  return std::filesystem::is_regular_file(path) &&
         read_start(path, kConfigMark.size()) == kConfigMark;
}

bool RunFolder::has_foreign_config() const {
  return is_there(config()) && !is_written_config(config());
}

void RunFolder::lock() {
  if (lock_ || !is_there(path_)) return;
  if (lock_.emplace(path_ / ".train.lock", FileLock::give_up).is_taken_by_another()) {
    reject("another passl_train is running in {}. Stop it, or choose another --output.",
           path_.string());
  }
}

void RunFolder::create() {
  const bool was_locked = lock_.has_value();
  make_writable_folder(path_);
  lock();
  if (!was_locked && holds_run()) {
    reject("another run has just appeared in {}. Choose another --output.", path_.string());
  }
}

std::filesystem::path find_checkpoint(const std::string& path) {
  const RunFolder folder(expand_home(path));
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder.path(), ignored)) return folder.path();
  if (is_there(folder.state())) return folder.state();
  if (is_there(folder.backbone())) return folder.backbone();
  if (is_there(folder.path() / "plan.json"))
    reject("{} holds a sweep. Name its winner, {}, or another of its trials.", path,
           (folder.path() / "best").string());
  reject(
      "the folder {} holds no last.safetensors or backbone.safetensors. Name the output folder of "
      "a run that has saved.",
      path);
}

}  // namespace passl
