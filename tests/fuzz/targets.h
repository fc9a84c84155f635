#pragma once

#include <functional>
#include <string>
#include <vector>

/// The parsers that are fuzzed, each behind one function that takes bytes.
namespace passl::test {

/// One parser. It may refuse any input, but only by throwing InputError.
struct FuzzTarget {
  std::string name;
  std::function<void(const std::string&)> parse;
  std::vector<std::string> seeds;  // inputs that it accepts, from which the fuzzer starts

  /// Whether the parser accepts `input`. Any exception other than InputError is passed on.
  bool accepts(const std::string& input) const;
};

const std::vector<FuzzTarget>& fuzz_targets();

}  // namespace passl::test
