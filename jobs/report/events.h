#pragma once

#include <filesystem>
#include <fstream>

#include "jobs/output/metrics.h"

namespace passl {

/// A new file of scalars for TensorBoard.
class EventFile {
 public:
  /// TensorBoard drops what the folder's earlier files hold past `steps_taken`.
  EventFile(const std::filesystem::path& folder, int64_t steps_taken);

  /// A line of metrics, with its `step`.
  void add(const Metrics& line);
  void add_text(const std::string& tag, int64_t at, const std::string& text);

 private:
  void write(const std::string& event);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace passl
