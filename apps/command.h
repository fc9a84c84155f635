#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/tensor_type.h"
#include "jobs/output/json.h"

namespace passl {

constexpr int kExitDone = 0;
constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInterrupted = 75;

/// What a command has to say on standard output.
struct Outcome {
  JsonObject json;     // with --json
  std::string text{};  // without
  int status = kExitDone;
  bool is_relayed = false;  // `text` is another process's output, with or without --json
};

/// What all commands share: flags, --help, --version, --json, error messages and exit statuses.
/// Names are "long" or "long,s". Each target must outlive run().
class Command {
 public:
  Command(std::string name, std::string usage);
  ~Command();

  void option(const char* name, const char* value_name, std::string& target, const char* help);
  void required(const char* name, const char* value_name, std::string& target, const char* help);
  /// The value may be left out, which gives an empty string.
  void option(const char* name, const char* value_name, std::optional<std::string>& target,
              const char* help);
  /// May be given many times.
  void option(const char* name, const char* value_name, std::vector<std::string>& target,
              const char* help);
  void required(const char* name, const char* value_name, std::vector<std::string>& target,
                const char* help);
  /// Positive numbers, parted by spaces or commas. They replace the target's.
  void option(const char* name, std::vector<double>& target, const char* help);
  /// A number from 0 up.
  void option(const char* name, uint64_t& target, const char* help);
  /// One or more paths, which make one dataset.
  void paths(const char* name, std::string& target, const char* help, bool is_required = false);
  /// These take positive numbers, and show the target's value as the default.
  void option(const char* name, int64_t& target, const char* help);
  void option(const char* name, std::optional<int64_t>& target, const char* help);
  void option(const char* name, double& target, const char* help);
  void option(const char* name, Precision& target, const char* help);
  /// From 0 to 1.
  void share(const char* name, std::optional<double>& target, const char* help);
  void flag(const char* name, bool& target, const char* help);

  /// Has --version go on to list the back ends and libraries.
  void describe_build() { describes_build_ = true; }

  /// Parses the arguments into the targets, runs `body`, and returns the exit status.
  int run(int argc, char** argv, const std::function<Outcome()>& body);

 private:
  struct Parser;

  std::string name_;
  std::string usage_;
  bool describes_build_ = false;
  std::unique_ptr<Parser> parser_;
};

}  // namespace passl
