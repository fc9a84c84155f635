#pragma once

#include <functional>
#include <string>
#include <vector>

#include <sys/types.h>

/// Starts and restarts operating-system processes.
namespace passl {

/// The exit status of a program that could not be started, as in a shell.
constexpr int kCannotStart = 127;

/// Returns the path of the running executable.
std::string this_program();

/// Starts this program again with a shorter spin for idle OpenMP threads. By default such a thread
/// spins for about 15 ms. When another program shares the cores, that keeps the thread which it
/// waits for from running, and a step takes ten times as long. libgomp reads its settings only
/// while it is loaded, which is why the program restarts, with a thirtieth of that spin. The
/// function returns instead if there is one thread, or if the user has set OpenMP's waiting.
void restart_with_short_spins(char** argv);

/// Starts the command `words` in a POSIX process group of its own, so that a terminal's Ctrl-C
/// reaches only this process. If this process is killed, the child gets SIGTERM. `prepare` runs in
/// the child between fork and exec, and so may make only system calls. Each of `variables` is
/// "NAME=VALUE", and is added to this process's environment or replaces a variable in it.
pid_t start_process(std::vector<std::string> words, const std::function<void()>& prepare,
                    std::vector<std::string> variables = {});

/// Converts waitpid's result to the exit status, or to 128 + the signal that ended the process.
int status_of(int ending);

}  // namespace passl
