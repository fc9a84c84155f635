#include "tests/support/commands.h"

#include <chrono>
#include <csignal>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/support/files.h"

namespace passl::test {

Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

double Exit::number(const std::string& key) const { return nlohmann::json::parse(out).at(key); }

Process::Process(const Words& command, const std::string& folder) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const std::string out = logs_.write("out", "");
  const std::string err = logs_.write("err", "");
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  Words words = command;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const std::string program = std::filesystem::path(PASSL_BIN_DIR) / command.front();
  const int error =
      posix_spawn(&id_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}", program);
}

Process::~Process() {
  if (id_ == 0) return;
  send(SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool Process::wait_for(const std::string& text) const {
  while (read_file(logs_ / "err").find(text) == std::string::npos) {
    siginfo_t ended{};
    if (waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0)
      return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

void Process::send(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

Exit Process::finish() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(logs_ / "out"), read_file(logs_ / "err")};
}

CommandTest::CommandTest() {
  setenv("XDG_CACHE_HOME", cache_.path().c_str(), 1);
  const std::map<std::string, std::vector<int>> classes{
      {"blue", {50, 50, 200}}, {"green", {50, 200, 50}}, {"red", {200, 50, 50}}};
  int seed = 0;
  for (const auto& [name, color] : classes) {
    for (int i = 0; i < 22; ++i) {
      scratch.write(fmt::format("{}/{}/{:02}.ppm", i < 17 ? "train" : "val", name, i),
                    noisy_picture(seed++, 12, color));
    }
  }
}

Words CommandTest::training(const std::string& output) {
  return {"passl_train",
          "--config",
          "moco.yaml",
          "--data",
          "train",
          "--output",
          output,
          "--json",
          "-o",
          "backbone.width=4",
          "batch_size=8",
          "log_every=1",
          "method.queue_size=20"};
}

std::string CommandTest::content(const std::string& name) const {
  return read_file(scratch / name);
}

std::vector<double> CommandTest::metric(const std::string& output, const std::string& key) const {
  std::istringstream lines(content(output + "/metrics.jsonl"));
  std::vector<double> values;
  for (std::string line; std::getline(lines, line);) {
    if (const auto fields = nlohmann::json::parse(line); fields.at("step") > 0)
      values.push_back(fields.at(key));
  }
  return values;
}

std::vector<Values> CommandTest::embeddings(const std::string& checkpoint, const std::string& data,
                                            const Words& more) const {
  const Exit made = run(Words{"passl_embed", "--checkpoint", checkpoint, "--data", data, "--output",
                              "x.npy", "--json"} +
                        more);
  EXPECT_EQ(made.status, 0) << made.err;
  const auto width = static_cast<size_t>(made.number("features"));
  std::vector<Values> rows(static_cast<size_t>(made.number("images")));
  const std::string array = content("x.npy");
  const auto bytes = std::as_bytes(std::span(array).last(rows.size() * width * 4));
  for (size_t i = 0; i < rows.size(); ++i)
    rows[i] = decode(bytes.subspan(i * width * 4, width * 4), DType::f32);
  return rows;
}

Words CommandTest::on(const Words& data, const std::string& output) {
  Words words = training(output);
  words.erase(words.begin() + 4);
  words.insert(words.begin() + 4, data.begin(), data.end());
  return words + Words{"max_steps=3"};
}

void CommandTest::expect_same_run(const std::string& a, const std::string& b) const {
  // EXPECT_EQ would print both files on failure.
  EXPECT_TRUE(content(a + "/last.safetensors") == content(b + "/last.safetensors"));
  EXPECT_TRUE(content(a + "/backbone.safetensors") == content(b + "/backbone.safetensors"));
  for (const char* key : {"step", "epoch", "loss", "lr", "grad_norm"})
    EXPECT_EQ(metric(a, key), metric(b, key)) << key;
}

}  // namespace passl::test
