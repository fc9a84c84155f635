#include "data/index/name_table.h"

#include <algorithm>

#include "core/support/random.h"

namespace passl {

void NameTable::add(std::string_view name) {
  if (size_++ % kBlock == 0) {
    if (!blocks_.empty()) blocks_.back().shrink_to_fit();
    blocks_.emplace_back();
    last_.clear();
  }
  const size_t shared =
      std::min<size_t>(255, std::ranges::mismatch(name, last_).in1 - name.begin());
  blocks_.back().append(1, static_cast<char>(shared)).append(name.substr(shared)).append(1, '\0');
  last_ = name;
  hash_ = hash_text(name, hash_);
}

void NameTable::append_to(std::string& text, int64_t index) const {
  const size_t start = text.size();
  const char* entry = blocks_[index / kBlock].data();
  for (int64_t i = 0; i <= index % kBlock; ++i) {
    const std::string_view rest(entry + 1);
    text.resize(start + static_cast<uint8_t>(*entry));
    text.append(rest);
    entry += rest.size() + 2;
  }
}

std::string NameTable::operator[](int64_t index) const {
  std::string name;
  append_to(name, index);
  return name;
}

}  // namespace passl
