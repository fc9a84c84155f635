#include "data/codecs/tiff_stack.h"

#include <algorithm>
#include <charconv>
#include <string>

#include <fmt/core.h>

namespace passl {
namespace {

/// Returns the text after the first `key`, or "" if there is none.
std::string_view after(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  return at == std::string_view::npos ? "" : text.substr(at + key.size());
}

int64_t count_after(std::string_view text, std::string_view key) {
  const std::string_view digits = after(text, key);
  int32_t count = 1;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  return std::max(count, 1);
}

/// What a file's description says about its axes other than height and width.
struct Axes {
  bool are_known = false;
  std::vector<int64_t> lengths{};
};

Axes axes_in(std::string_view description) {
  if (description.starts_with("ImageJ=")) {
    return {
        .are_known = true,
        .lengths = {count_after(description, "\nchannels="), count_after(description, "\nslices="),
                    count_after(description, "\nframes=")}};
  }
  if (!after(description, "<OME").empty()) {
    return {.are_known = true,
            .lengths = {count_after(description, "SizeC=\""), count_after(description, "SizeZ=\""),
                        count_after(description, "SizeT=\"")}};
  }
  // tifffile writes the axes' letters as JSON.
  return {.are_known = after(description, R"("axes": ")").substr(0, 4).ends_with("YX\"")};
}

/// Returns the largest pages, preferring those that are not marked as reduced images or masks. They
/// must all have the same layout.
TiffStack full_size_pages(const TiffFile& file) {
  TiffStack stack{file.page(), {}};
  const auto merit = [](const TiffPage& page, bool is_main) {
    return std::pair(is_main, static_cast<uint64_t>(page.height) * page.width);
  };
  std::pair<bool, uint64_t> best{};
  bool are_alike = true;
  do {
    const TiffPage page = file.page();
    const auto own = merit(page, (file.field<uint32_t>(TIFFTAG_SUBFILETYPE) &
                                  (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0);
    if (own > best) {
      best = own;
      stack = {page, {}};
      are_alike = true;
    }
    if (own < best) continue;
    are_alike &= page == stack.page;
    stack.offsets.push_back(file.page_offset());
  } while (file.next_page());
  if (!are_alike)
    throw BadImage("its pages are of different kinds; save each as a file of its own");
  return stack;
}

/// Returns the pages that reader version 1 uses: the first, and any grey pages like it that follow
/// directly.
TiffStack leading_pages(const TiffFile& file) {
  TiffStack stack{file.page(), {file.page_offset()}};
  const bool is_inverted = stack.page.photometric == PHOTOMETRIC_MINISWHITE && stack.page.bits == 8;
  while (stack.page.is_plain() && !is_inverted && stack.page.samples == 1 && file.next_page() &&
         file.page() == stack.page) {
    stack.offsets.push_back(file.page_offset());
  }
  return stack;
}

}  // namespace

TiffStack find_stack(const TiffFile& file, const Decoding& decoding) {
  const std::string description(decoding.version > 1 ? file.text(TIFFTAG_IMAGEDESCRIPTION) : "");
  TiffStack stack = decoding.version > 1 ? full_size_pages(file) : leading_pages(file);
  stack.planes = std::ssize(stack.offsets);
  if (stack.planes == 1 && description.starts_with("ImageJ=")) {
    stack.planes = count_after(description, "\nimages=");
    if (stack.planes > 1) stack.layout = TiffStack::one_page;
  }
  if (!after(description, "\"truncated\": true").empty())
    throw BadImage("only its first plane has a page; save it without tifffile's truncate");
  if (stack.planes == 1) return stack;

  const Axes axes = axes_in(description);
  const auto is_long = [](int64_t length) { return length > 1; };
  if (stack.page.samples > 1 || !stack.page.is_plain() ||
      std::ranges::count_if(axes.lengths, is_long) > 1 ||
      std::ranges::any_of(axes.lengths,
                          [&](int64_t n) { return is_long(n) && n != stack.planes; })) {
    throw BadImage(fmt::format(
        "its {} planes are a stack of images, and not the bands of one; save each image as a file "
        "of its own",
        stack.planes));
  }
  // If the description does not name the axes, the bands are the first axis or the last, whichever
  // is shorter.
  if (!axes.are_known && stack.planes > stack.page.width) stack.layout = TiffStack::rows;
  return stack;
}

}  // namespace passl
