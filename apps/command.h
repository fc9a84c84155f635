#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/tensor_type.h"
#include "jobs/output/json.h"

/// The command-line front end that all the programs share.
namespace passl {

constexpr int kExitDone = 0;
constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInterrupted = 75;

/// What a command prints on standard output, and its exit status.
struct Outcome {
  Json json{};         // printed with --json
  std::string text{};  // printed without --json
  int status = kExitDone;
  bool is_relayed = false;  // `text` is another process's output, and is printed even with --json
};

/// Parses a program's flags, provides --help, --version and --json, and turns exceptions into error
/// messages and exit statuses. A flag's name is "long", or "long,s" to give it a short form too.
/// Each flag writes to a target, which must outlive run().
class Command {
 public:
  Command(std::string name, std::string usage);
  ~Command();

  void option(const char* name, const char* value_name, std::string& target, const char* help);
  void required(const char* name, const char* value_name, std::string& target, const char* help);
  /// Adds a flag whose value may be left out, which gives an empty string.
  void option(const char* name, const char* value_name, std::optional<std::string>& target,
              const char* help);
  /// Adds a flag that takes several values, and may be repeated.
  void option(const char* name, const char* value_name, std::vector<std::string>& target,
              const char* help);
  void required(const char* name, const char* value_name, std::vector<std::string>& target,
                const char* help);
  /// Adds a flag that takes positive numbers, separated by spaces or commas. They replace the
  /// target's.
  void option(const char* name, std::vector<double>& target, const char* help);
  /// Adds a flag that takes a whole number from 0 up.
  void option(const char* name, uint64_t& target, const char* help);
  /// Adds a flag that takes the paths of one dataset. The target gets them separated by newlines.
  void paths(const char* name, std::string& target, const char* help);
  void required_paths(const char* name, std::string& target, const char* help);
  /// These four add a flag that takes a positive number. The help shows the target's value, if it
  /// is not optional, as the default.
  void option(const char* name, int64_t& target, const char* help);
  void option(const char* name, std::optional<int64_t>& target, const char* help);
  void option(const char* name, double& target, const char* help);
  void option(const char* name, std::optional<double>& target, const char* help);
  void option(const char* name, Precision& target, const char* help);
  /// Adds a flag that takes a positive whole number, for a target in which 0 means left out.
  void optional_count(const char* name, int64_t& target, const char* help);
  /// Adds a flag that takes a number from 0 to 1.
  void share(const char* name, std::optional<double>& target, const char* help);
  void flag(const char* name, bool& target, const char* help);

  /// Makes --version also list the back ends and libraries.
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
