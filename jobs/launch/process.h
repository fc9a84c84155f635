#pragma once

#include <functional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace passl {

/// The status of a program that could not be started.
constexpr int kCannotStart = 127;

std::string this_program();

/// By default, an idle OpenMP thread spins for some 15 ms. When another program shares the cores,
/// that keeps the thread which it waits for from running, and a step takes ten times as long.
/// libgomp reads its settings only as it is loaded, so this starts the program again with a
/// thirtieth of that. It returns if there is one thread, or if the user has chosen.
void restart_with_short_spins(char** argv);

/// Starts a program in a process group of its own, so that a terminal's Ctrl-C reaches only this
/// process. If this one is ended outright, it gets SIGTERM. `prepare` runs in it first, and may
/// make only system calls. `variables` are "NAME=VALUE", over this process's.
pid_t start_process(std::vector<std::string> words, const std::function<void()>& prepare,
                    std::vector<std::string> variables = {});

/// From what waitpid gives: the exit status, or 128 + the signal that ended it.
int status_of(int ending);

}  // namespace passl
