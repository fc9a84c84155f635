#include "apps/command.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <iostream>
#include <sstream>
#include <utility>

#include <boost/program_options.hpp>

#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/launch/version.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

namespace po = boost::program_options;

template <class T, class Target>
po::typed_value<T>* positive(const char* name, Target& target) {
  return po::value<T>()->value_name("N")->notifier([&target, name](T value) {
    if (!(value > 0)) reject("--{} is {}, but it must be above 0.", name, value);
    target = value;
  });
}

template <class T>
po::typed_value<T>* positive_with_default(const char* name, T& target) {
  return positive<T>(name, target)->default_value(target, fmt::format("{}", target));
}

/// An empty value usually comes from a script's unset variable. It must not count as an omitted
/// flag.
void reject_empty_values(const std::vector<std::string>& arguments) {
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (arguments[i].empty()) reject("the value after {} is empty. Give it one.", arguments[i - 1]);
  }
}

/// Joins the paths that follow each of `flags` into one argument. A shell's wildcard can give many
/// thousands of paths, and Boost takes quadratic time in the number of arguments.
std::vector<std::string> with_paths_joined(const std::vector<std::string>& arguments,
                                           const std::vector<std::string>& flags) {
  std::vector<std::string> words;
  for (const std::string& word : arguments) {
    const bool continues = words.size() >= 2 && !word.starts_with('-') &&
                           !words.back().starts_with('-') &&
                           std::ranges::count(flags, words[words.size() - 2]) > 0;
    continues ? words.back().append("\n").append(word) : words.emplace_back(word);
  }
  return words;
}

po::typed_value<std::vector<std::string>>* path_list(std::string& target) {
  return po::value<std::vector<std::string>>()->value_name("PATH")->multitoken()->notifier(
      [&target](const std::vector<std::string>& given) { target = join(given, "\n"); });
}

std::string error_line(const std::string& message) {
  return json_line({{"error", message}}) + "\n";
}

}  // namespace

struct Command::Parser {
  po::options_description options{"Options", 100};
  std::vector<std::string> path_flags;
};

Command::Command(std::string name, std::string usage)
    : name_(std::move(name)), usage_(std::move(usage)), parser_(std::make_unique<Parser>()) {}

Command::~Command() = default;

void Command::option(const char* name, const char* value_name, std::string& target,
                     const char* help) {
  parser_->options.add_options()(name, po::value(&target)->value_name(value_name), help);
}

void Command::required(const char* name, const char* value_name, std::string& target,
                       const char* help) {
  parser_->options.add_options()(name, po::value(&target)->value_name(value_name)->required(),
                                 help);
}

void Command::option(const char* name, const char* value_name, std::optional<std::string>& target,
                     const char* help) {
  const auto keep = [&target](const std::string& value) { target = value; };
  parser_->options.add_options()(
      name,
      po::value<std::string>()->value_name(value_name)->implicit_value("", "")->notifier(keep),
      help);
}

void Command::option(const char* name, const char* value_name, std::vector<std::string>& target,
                     const char* help) {
  parser_->options.add_options()(name, po::value(&target)->value_name(value_name)->multitoken(),
                                 help);
}

void Command::option(const char* name, int64_t& target, const char* help) {
  parser_->options.add_options()(name, positive_with_default(name, target), help);
}

void Command::required(const char* name, const char* value_name, std::vector<std::string>& target,
                       const char* help) {
  parser_->options.add_options()(
      name, po::value(&target)->value_name(value_name)->multitoken()->required(), help);
}

void Command::option(const char* name, std::vector<double>& target, const char* help) {
  const auto keep = [&target, name](const std::vector<std::string>& words) {
    std::string text = join(words, " ");
    std::ranges::replace(text, ',', ' ');
    std::istringstream numbers(text);
    target.clear();
    for (std::string word; numbers >> word;) {
      char* end = nullptr;
      const double value = target.emplace_back(std::strtod(word.c_str(), &end));
      if (*end != '\0' || value <= 0 || !std::isfinite(value))
        reject("--{} has '{}', but it takes numbers above 0.", name, word);
    }
    if (target.empty()) reject("--{} has no number. Give it one.", name);
  };
  parser_->options.add_options()(
      name, po::value<std::vector<std::string>>()->value_name("N...")->multitoken()->notifier(keep),
      help);
}

void Command::option(const char* name, uint64_t& target, const char* help) {
  const auto keep = [&target, name](int64_t value) {
    if (value < 0) reject("--{} is {}, but it must be 0 or more.", name, value);
    target = value;
  };
  parser_->options.add_options()(name, po::value<int64_t>()->value_name("N")->notifier(keep), help);
}

void Command::optional_count(const char* name, int64_t& target, const char* help) {
  const auto keep = [&target, name](int64_t value) {
    if (value <= 0) reject("--{} is {}, but it must be above 0.", name, value);
    target = value;
  };
  parser_->options.add_options()(name, po::value<int64_t>()->value_name("N")->notifier(keep), help);
}

void Command::paths(const char* name, std::string& target, const char* help) {
  parser_->options.add_options()(name, path_list(target), help);
  parser_->path_flags.push_back(std::string("--") + name);
}

void Command::required_paths(const char* name, std::string& target, const char* help) {
  parser_->options.add_options()(name, path_list(target)->required(), help);
  parser_->path_flags.push_back(std::string("--") + name);
}

void Command::option(const char* name, std::optional<int64_t>& target, const char* help) {
  parser_->options.add_options()(name, positive<int64_t>(name, target), help);
}

void Command::option(const char* name, std::optional<double>& target, const char* help) {
  parser_->options.add_options()(name, positive<double>(name, target), help);
}

void Command::share(const char* name, std::optional<double>& target, const char* help) {
  const auto take = [&target, name](double value) {
    if (!(value >= 0 && value <= 1))
      reject("--{} is {}, but it must be from 0 to 1. Write 10% as 0.1.", name, value);
    target = value;
  };
  parser_->options.add_options()(name, po::value<double>()->value_name("SHARE")->notifier(take),
                                 help);
}

void Command::option(const char* name, double& target, const char* help) {
  parser_->options.add_options()(name, positive_with_default(name, target), help);
}

void Command::option(const char* name, Precision& target, const char* help) {
  const auto keep = [&target, name](const std::string& value) {
    const std::optional<Precision> precision = precision_named(value);
    if (!precision) reject("--{} is {}, but it must be fp32, bf16, fp16 or fp64.", name, value);
    target = *precision;
  };
  const std::string fallback(name_of(target));
  parser_->options.add_options()(
      name, po::value<std::string>()->value_name("NAME")->default_value(fallback)->notifier(keep),
      help);
}

void Command::flag(const char* name, bool& target, const char* help) {
  parser_->options.add_options()(name, po::bool_switch(&target), help);
}

int Command::run(int argc, char** argv, const std::function<Outcome()>& body) {
  parser_->options.add_options()("json", "print the result as one JSON object")(
      "help,h", "print this help")("version", "print the version");
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool json = std::ranges::count(arguments, "--json") > 0;
  const auto report = [&](const std::string& message, int status) {
    console::set_status("");
    console::say(fmt::format("{}: error: {}", name_, message));
    if (json && !console::is_muted()) std::cout << error_line(message) << std::flush;
    return status;
  };

  // Ctrl-C also ends a `tee` that reads our output, and the run must outlive it long enough to
  // save.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    reject_empty_values(arguments);
    // Flags cannot be abbreviated, because a new flag could make an abbreviation ambiguous.
    const int style =
        po::command_line_style::default_style ^ po::command_line_style::allow_guessing;
    const auto parsed = po::command_line_parser(with_paths_joined(arguments, parser_->path_flags))
                            .options(parser_->options)
                            .style(style)
                            .run();
    if (const auto stray = po::collect_unrecognized(parsed.options, po::include_positional);
        !stray.empty()) {
      reject("'{}' follows no flag. See {} --help.", stray.front(), name_);
    }
    po::variables_map values;
    po::store(parsed, values);
    if (values.contains("help")) {
      std::cout << usage_ << '\n' << parser_->options;
      return kExitDone;
    }
    if (values.contains("version")) {
      std::cout << name_ << ' ' << version() << '\n'
                << (describes_build_ ? build_description() : "");
      return kExitDone;
    }
    po::notify(values);
    const Outcome outcome = body();
    if (console::is_muted()) return outcome.status;
    if (outcome.is_relayed && outcome.text.empty() && outcome.status != kExitDone && json) {
      std::cout << error_line("the ranks ended without a result; see standard error");
    }
    std::cout << (json && !outcome.is_relayed ? json_line(outcome.json) + "\n" : outcome.text)
              << std::flush;
    if (!std::cout && outcome.status == kExitDone) fail("cannot write to standard output");
    return outcome.status;
  } catch (const po::error& error) {
    return report(fmt::format("{}. See {} --help.", error.what(), name_), kExitBadInput);
  } catch (const InputError& error) {
    return report(error.what(), kExitBadInput);
  } catch (const std::exception& error) {
    return report(error.what(), kExitFailed);
  }
}

}  // namespace passl
