#pragma once

#include <filesystem>
#include <fstream>

#include "jobs/output/metrics.h"

/// Writes a run's metrics and warnings for TensorBoard.
namespace passl {

class EventFile {
 public:
  /// Starts a new file in `folder`. The file tells TensorBoard to drop what the folder's earlier
  /// files hold past `steps_taken`.
  EventFile(const std::filesystem::path& folder, int64_t steps_taken);

  /// Adds each number of a line of metrics as a scalar. The line must have a "step".
  void add(const Metrics& line);
  /// Adds a text that TensorBoard shows under `tag`, at step `at`.
  void add_text(const std::string& tag, int64_t at, const std::string& text);

 private:
  void write(const std::string& event);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace passl
