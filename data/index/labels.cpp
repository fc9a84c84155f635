#include "data/index/labels.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/support/unicode.h"

namespace passl {
namespace {

std::string_view without_outer_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

bool is_whole_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// A spreadsheet or pandas may have written the class 3 as 3.0.
std::string_view without_fraction(std::string_view text) {
  const std::string_view whole = text.substr(0, text.size() - 2);
  return text.ends_with(".0") && is_whole_number(whole) ? whole : text;
}

}  // namespace

std::string class_key(std::string_view name) {
  name = without_fraction(without_outer_spaces(name));
  while (is_whole_number(name) && name.size() > 1 && name.starts_with('0')) name.remove_prefix(1);
  return composed(name);
}

void LabelMaker::add(std::string_view name) {
  if (!labels_.obstacle.empty()) return;
  auto known = numbers_.find(name);
  if (known == numbers_.end()) {
    const bool is_verbatim = reader_version_ == 1;
    const auto [key, is_new] =
        numbers_.emplace(is_verbatim ? std::string(name) : class_key(name), labels_.classes.size());
    if (is_new) labels_.classes.push_back(is_verbatim ? std::string(name) : composed(name));
    known = numbers_.emplace(name, key->second).first;
  }
  labels_.of_image.push_back(known->second);
  // A column of captions or identifiers would otherwise take more memory than the paths.
  if (labels_.classes.size() > 1'000'000) obstruct("it has over a million different labels");
}

void LabelMaker::add_cell(std::string_view text) {
  // R, pandas, Excel, SQL and Weka write these for a missing value. "None" is not among them,
  // because it is often a class.
  constexpr std::array<std::string_view, 11> kMissing{"NA",  "N/A",  "n/a",  "#N/A", "<NA>", "NaN",
                                                      "nan", "NULL", "null", "\\N",  "?"};
  text = without_fraction(without_outer_spaces(text));
  has_cells_ = reader_version_ > 1;
  text.empty() || (has_cells_ && std::ranges::count(kMissing, text) > 0) ? add_unlabelled()
                                                                         : add(text);
}

void LabelMaker::add_unlabelled() {
  if (labels_.obstacle.empty()) labels_.of_image.push_back(kUnlabelled);
}

void LabelMaker::obstruct(const std::string& reason) {
  if (!labels_.obstacle.empty()) return;
  labels_ = {.obstacle = reason};
  numbers_.clear();
}

// The label -1 usually means unlabelled. If the only other label is 1, however, they are the two
// classes of a binary task.
void LabelMaker::drop_minus_one() {
  const auto found = numbers_.find("-1");
  if (found == numbers_.end() ||
      (labels_.classes.size() == 2 && (numbers_.contains("1") || numbers_.contains("+1"))))
    return;
  const int32_t dropped = found->second;
  labels_.classes.erase(labels_.classes.begin() + dropped);
  for (int32_t& label : labels_.of_image)
    label = label == dropped ? kUnlabelled : label - (label > dropped ? 1 : 0);
}

// Classes that differ only in letter case are ambiguous. Single letters are allowed, because a and
// A are two classes in a set of handwriting.
void LabelMaker::check_letter_case() {
  std::map<std::string, std::string> spellings;
  for (const std::string& name : labels_.classes) {
    const bool is_one_letter = std::ranges::count_if(name, [](unsigned char byte) {
                                 return (byte & 0xC0U) != 0x80U;
                               }) == 1;
    const auto [other, is_new] = spellings.emplace(case_folded(name), name);
    if (is_new || is_one_letter) continue;
    return obstruct(fmt::format(
        "'{}' and '{}' differ only in letter case, so they may be one class or two; rename one",
        other->second, name));
  }
}

Labels LabelMaker::finish() {
  if (has_cells_) drop_minus_one();
  if (reader_version_ > 1) check_letter_case();
  if (labels_.classes.empty()) obstruct("none of its images has a label");
  return std::move(labels_);
}

}  // namespace passl
