#ifdef PASSL_HAS_GDCM
#include "data/codecs/dicom/tags.h"

#include <charconv>
#include <cmath>
#include <sstream>
#include <utility>

#include <gdcmDataSet.h>
#include <gdcmExplicitDataElement.h>
#include <gdcmImplicitDataElement.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmSwapper.h>
#include <gdcmTrace.h>

#include "data/codecs/codecs.h"
#include "data/codecs/dicom/structure.h"

namespace passl::dicom {
namespace {

std::string_view view_of(const gdcm::ByteValue* value) {
  return value != nullptr && value->GetPointer() != nullptr
             ? std::string_view(value->GetPointer(), value->GetLength())
             : "";
}

/// GDCM's own messages may quote the file, so they are replaced.
template <class Action>
void parse_with_gdcm(const Action& action) try {
  [[maybe_unused]] static const bool is_silent =
      (gdcm::Trace::WarningOff(), gdcm::Trace::ErrorOff(), true);
  action();
} catch (const std::exception&) {
  throw BadImage("GDCM cannot parse its DICOM elements");
}

}  // namespace

Tags Tags::parse(std::string_view file) {
  CheckedDataSet checked = check_structure(file);
  std::istringstream stream(std::move(checked.bytes));
  const auto set = std::make_shared<gdcm::DataSet>();
  parse_with_gdcm([&] {
    if (!checked.is_explicit) {
      set->Read<gdcm::ImplicitDataElement, gdcm::SwapperNoOp>(stream);
    } else if (checked.is_big_endian) {
      set->Read<gdcm::ExplicitDataElement, gdcm::SwapperDoOp>(stream);
    } else {
      set->Read<gdcm::ExplicitDataElement, gdcm::SwapperNoOp>(stream);
    }
  });
  Tags tags;
  tags.set_ = set;
  tags.syntax_ = checked.syntax;
  return tags;
}

const gdcm::DataElement* Tags::find(Tag tag) const {
  const gdcm::Tag key(tag);
  return set_ && set_->FindDataElement(key) ? &set_->GetDataElement(key) : nullptr;
}

std::string_view Tags::bytes(Tag tag) const {
  const gdcm::DataElement* element = find(tag);
  return element != nullptr ? view_of(element->GetByteValue()) : "";
}

std::string_view Tags::word(Tag tag) const {
  std::string_view text = bytes(tag);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" +")));
  return text.substr(0, text.find_first_of(std::string_view("\\\0", 2)))
      .substr(0, text.find_last_not_of(' ') + 1);
}

int64_t Tags::unsigned_short(Tag tag, size_t index) const {
  return number_at(bytes(tag), 2 * index, 2);
}

std::optional<double> Tags::decimal(Tag tag) const {
  const std::string_view text = word(tag);
  double value = NAN;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

Tags Tags::item(Tag tag, int64_t index) const {
  const gdcm::DataElement* element = find(tag);
  if (element == nullptr || element->IsEmpty() || element->GetSequenceOfFragments() != nullptr)
    return {};
  gdcm::SmartPointer<gdcm::SequenceOfItems> items;
  if (const std::string_view raw = bytes(tag); raw.empty()) {
    items = element->GetValueAsSQ();
  } else if (number_at(raw, 0, 4) == 0xE000FFFE) {
    // In an implicit data set, a sequence with a length looks like any other bytes.
    items = new gdcm::SequenceOfItems;
    items->SetLength(static_cast<uint32_t>(raw.size()));
    std::istringstream stream{std::string(raw)};
    parse_with_gdcm([&] { items->Read<gdcm::ImplicitDataElement, gdcm::SwapperNoOp>(stream); });
  }
  if (items.GetPointer() == nullptr || std::cmp_greater_equal(index, items->GetNumberOfItems()))
    return {};
  Tags result;
  result.set_ = std::make_shared<gdcm::DataSet>(items->GetItem(index + 1).GetNestedDataSet());
  return result;
}

std::vector<std::string_view> Tags::fragments(Tag tag) const {
  const gdcm::DataElement* element = find(tag);
  const gdcm::SequenceOfFragments* pieces =
      element != nullptr ? element->GetSequenceOfFragments() : nullptr;
  std::vector<std::string_view> result;
  for (size_t i = 0; pieces != nullptr && i < pieces->GetNumberOfFragments(); ++i)
    result.push_back(view_of(pieces->GetFragment(i).GetByteValue()));
  return result;
}

}  // namespace passl::dicom
#endif
