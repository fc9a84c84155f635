#include "data/index/path_patterns.h"

#include <algorithm>
#include <cstdio>

#include <glob.h>

#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {

std::vector<std::filesystem::path> expand_pattern(const std::string& text) {
  const std::string path = expand_home(text).string();
  if (is_there(path)) return {path};
  std::vector<std::filesystem::path> found;

  const size_t brace = path.find('{');
  int first = 0;
  int last = 0;
  int first_end = 0;
  int end = 0;
  if (brace != std::string::npos) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): nine digits fit
    std::sscanf(&path[brace], "{%9d%n..%9d}%n", &first, &first_end, &last, &end);
  }
  if (end > 0 && first <= last) {
    if (last - first >= 1'000'000) reject("{} names over a million files. Check its range.", text);
    for (int number = first; number <= last; ++number) {
      const std::string one = fmt::format("{}{:0{}}{}", path.substr(0, brace), number,
                                          first_end - 1, path.substr(brace + end));
      std::ranges::copy(expand_pattern(one), std::back_inserter(found));
    }
    return found;
  }

  glob_t matches{};
  if (glob(path.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &matches) == 0) {
    found.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  }
  globfree(&matches);
  std::ranges::sort(found);  // by bytes, whatever the locale
  if (found.empty()) return {path};
  return found;
}

}  // namespace passl
