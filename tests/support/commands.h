#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

#include "tests/support/files.h"

/// Runs the built programs as a user would, and reads what they leave behind.
namespace passl::test {

using Words = std::vector<std::string>;

Words operator+(Words a, const Words& b);

struct Exit {
  int status = -1;  // or 128 + the signal that ended it
  std::string out;
  std::string err;

  /// Parses `out` as one JSON object, and returns a numeric field of it.
  double number(const std::string& key) const;
};

/// A running program: one of the built ones by its name, or any other by its full path. It starts
/// in `folder`, and is killed if it outlives this object.
class Process {
 public:
  Process(const Words& command, const std::string& folder);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Waits until standard error holds `text`. Returns false if the program ends first.
  bool wait_for(const std::string& text) const;
  void send(int signal) const;
  pid_t id() const { return id_; }
  Exit finish();

 private:
  Scratch logs_;
  pid_t id_ = 0;
};

/// A scratch folder with labelled pictures in train/ and val/, in which commands run.
class CommandTest : public testing::Test {
 protected:
  CommandTest();

  Exit run(const Words& command) const { return Process(command, scratch.path()).finish(); }
  /// Returns the command for a tiny run with 6 steps an epoch. Words added to it continue its -o
  /// list.
  static Words training(const std::string& output);
  /// Returns the `training` command for three steps on other data.
  static Words on(const Words& data, const std::string& output);
  /// Runs passl_embed, and returns a row of features for each image.
  std::vector<Values> embeddings(const std::string& checkpoint, const std::string& data,
                                 const Words& more = {}) const;
  template <class... Parts>
  void expect_refusal(const Words& command, const Parts&... parts) const {
    const Exit exit = run(command);
    EXPECT_EQ(exit.status, 2) << exit.err;
    EXPECT_THAT(exit.err, mentions(parts...));
  }
  std::string content(const std::string& name) const;
  /// Returns one field from each line of a run's metrics.jsonl, from step 1.
  std::vector<double> metric(const std::string& output, const std::string& key) const;

  /// Expects two runs to agree bit for bit, in the checkpoints and in every line of the metrics.
  void expect_same_run(const std::string& a, const std::string& b) const;

  Scratch scratch;

 private:
  Scratch cache_;  // keeps cached features and indexes out of the home folder
};

}  // namespace passl::test
