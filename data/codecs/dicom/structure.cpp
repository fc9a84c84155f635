#include "data/codecs/dicom/structure.h"

#include <array>
#include <memory>

#include <zlib.h>

#include "data/codecs/dicom/dicom.h"

namespace passl::dicom {
namespace {

constexpr int64_t kUndefinedLength = 0xFFFFFFFF;
constexpr int64_t kItem = 0xFFFEE000;
constexpr int64_t kItemEnd = 0xFFFEE00D;
constexpr int64_t kSequenceEnd = 0xFFFEE0DD;
constexpr int64_t kPixelDataTag = 0x7FE00010;

[[noreturn]] void refuse_structure() {
  throw BadImage("its DICOM elements are damaged or cut short");
}

/// Whether two letters are among the space-separated `kinds` of value (VRs).
bool is_among(std::string_view kind, std::string_view kinds) {
  return kind.size() == 2 && kinds.find(kind) % 3 == 0 &&
         kinds.find(kind) != std::string_view::npos;
}

bool has_long_length(std::string_view kind) {
  return is_among(kind, "OB OD OF OL OV OW SQ SV UC UN UR UT UV");
}

bool is_kind(std::string_view kind) {
  return has_long_length(kind) ||
         is_among(kind, "AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US");
}

/// Whether the tag is in the group of the image's form, of the frames' own tags, or of the pixels.
bool describes_pixels(int64_t tag) {
  const int64_t group = tag / 0x10000;
  return group == 0x0028 || group == 0x5200 || group == 0x7FE0;
}

/// Steps through the elements of some bytes.
struct Walk {
  struct Element {
    int64_t tag;
    std::string_view kind;  // empty if it is implicit
    int64_t length;
  };

  std::string_view take(int64_t count) {
    if (count > std::ssize(rest)) refuse_structure();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  int64_t take_number(size_t bytes) {
    return number_at(take(static_cast<int64_t>(bytes)), 0, bytes, order);
  }

  Element take_header() {
    const int64_t group = take_number(2);
    const int64_t tag = group * 0x10000 + take_number(2);
    if (!is_explicit || group == kItem / 0x10000) return {tag, "", take_number(4)};
    const std::string_view kind = take(2);
    if (!is_kind(kind)) refuse_structure();
    const int64_t short_length = take_number(2);
    return {tag, kind, has_long_length(kind) ? take_number(4) : short_length};
  }

  /// Walks the content of an element or an item. Without a length, it ends at a delimiter.
  template <class Visit>
  void descend(int64_t length, bool are_kinds_explicit, const Visit& visit) {
    constexpr int kDeepest = 64;
    if (depth == kDeepest) refuse_structure();
    const bool is_delimited = length == kUndefinedLength;
    Walk inner{is_delimited ? rest : take(length), are_kinds_explicit, order, depth + 1};
    visit(inner, is_delimited);
    if (is_delimited) rest = inner.rest;
  }

  // NOLINTBEGIN(misc-no-recursion): sequences nest, and `descend` limits the depth
  void walk_items(bool is_delimited, bool are_fragments) {
    while (is_delimited || !rest.empty()) {
      const Element item = take_header();
      if (is_delimited && item.tag == kSequenceEnd && item.length == 0) return;
      if (item.tag != kItem) refuse_structure();
      if (are_fragments) {
        take(item.length);
      } else {
        descend(item.length, is_explicit,
                [](Walk& inner, bool ends) { inner.walk_elements(ends); });
      }
    }
  }

  /// Walks one element's value. A value of unknown kind is entered only if it will be read.
  void walk_value(const Element& element) {
    const auto [tag, kind, length] = element;
    const bool are_pixels = tag == kPixelDataTag;
    const bool may_be_sequence = !are_pixels && (kind.empty() || kind == "UN");
    const bool holds_items =
        describes_pixels(tag) && length >= 8 && number_at(rest, 0, 4) == 0xE000FFFE;
    if (tag / 0x10000 == kItem / 0x10000) refuse_structure();
    if (length != kUndefinedLength && kind != "SQ" && !(may_be_sequence && holds_items)) {
      take(length);
      return;
    }
    if (are_pixels ? kind == "SQ" : kind != "SQ" && !may_be_sequence) refuse_structure();
    descend(length, is_explicit && kind != "UN",
            [&](Walk& inner, bool ends) { inner.walk_items(ends, are_pixels); });
  }

  void walk_elements(bool is_delimited) {
    while (is_delimited || !rest.empty()) {
      const Element element = take_header();
      if (is_delimited && element.tag == kItemEnd && element.length == 0) return;
      walk_value(element);
    }
  }
  // NOLINTEND(misc-no-recursion)

  std::string_view rest;
  bool is_explicit = true;
  std::endian order = std::endian::little;
  int depth = 0;
};

std::string inflated(std::string_view bytes) {
  constexpr size_t kMostInflated = size_t{1} << 28U;
  z_stream stream{};
  inflateInit2(&stream, -MAX_WBITS);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  std::string result;
  std::array<char, 1U << 16U> block{};
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) refuse_structure();
    if (stream.total_out > kMostInflated)
      throw BadImage("it is a deflated DICOM file of over 268 MB; save it in another syntax");
    result.append(block.data(), block.size() - stream.avail_out);
  }
  return result;
}

}  // namespace

CheckedDataSet check_structure(std::string_view file) {
  Walk walk{file.substr(file.substr(128, 4) == "DICM" ? kDicomSignatureEnd : 0)};
  const auto names_kinds = [&] { return walk.rest.size() > 6 && is_kind(walk.rest.substr(4, 2)); };
  CheckedDataSet result;
  walk.is_explicit = names_kinds();
  while (number_at(walk.rest, 0, 2) == 2) {
    const Walk::Element element = walk.take_header();
    const std::string_view value = walk.take(element.length);
    if (element.tag == 0x00020010)
      result.syntax = value.substr(0, value.find_first_not_of("0123456789."));
  }
  std::string plain;
  if (result.syntax == "1.2.840.10008.1.2.1.99") walk.rest = plain = inflated(walk.rest);
  // Some files are implicit although their syntax is not, so the first element decides.
  result.is_explicit = walk.is_explicit = names_kinds();
  result.is_big_endian = result.syntax == kBigEndianSyntax;
  if (result.is_big_endian && !result.is_explicit) refuse_structure();
  if (result.is_big_endian) walk.order = std::endian::big;
  // The walk ends with the pixels, since files often have padding after them.
  for (int64_t tag = 0; tag != kPixelDataTag && !walk.rest.empty();) {
    const std::string_view start = walk.rest;
    const Walk::Element element = walk.take_header();
    walk.walk_value(element);
    tag = element.tag;
    if (describes_pixels(tag)) result.bytes += start.substr(0, start.size() - walk.rest.size());
  }
  return result;
}

}  // namespace passl::dicom
