#include "data/index/omissions.h"

#include <algorithm>

#include <fmt/core.h>

namespace passl {

void Omissions::add(Omission omission) {
  const auto known = std::ranges::find(kinds_, omission.kind, &Omission::kind);
  if (known == kinds_.end()) return kinds_.push_back(std::move(omission));
  known->count += omission.count;
}

int64_t Omissions::total() const {
  int64_t total = 0;
  for (const Omission& omission : kinds_) total += omission.count;
  return total;
}

std::vector<std::string> Omissions::sentences() const {
  std::vector<std::string> sentences;
  sentences.reserve(kinds_.size());
  for (const Omission& each : kinds_) {
    sentences.push_back(fmt::format("{} {} are left out, such as {}. {}", each.count, each.kind,
                                    each.example, each.remedy));
  }
  return sentences;
}

}  // namespace passl
