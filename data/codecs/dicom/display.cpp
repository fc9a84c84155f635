#ifdef PASSL_HAS_GDCM
#include "data/codecs/dicom/display.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "data/codecs/codecs.h"

namespace passl::dicom {
namespace {

constexpr Tag kPixelPaddingValue = 0x00280120;
constexpr Tag kWindowCenter = 0x00281050;
constexpr Tag kWindowWidth = 0x00281051;
constexpr Tag kRescaleIntercept = 0x00281052;
constexpr Tag kRescaleSlope = 0x00281053;
constexpr Tag kWindowFunction = 0x00281056;
constexpr Tag kRedPaletteDescriptor = 0x00281101;  // green and blue follow
constexpr Tag kRedPaletteData = 0x00281201;        // likewise
constexpr Tag kRedSegmentedPalette = 0x00281221;   // likewise
constexpr Tag kModalityTable = 0x00283000;
constexpr Tag kTableDescriptor = 0x00283002;
constexpr Tag kTableData = 0x00283006;
constexpr Tag kWindowTable = 0x00283010;
constexpr Tag kFrameWindow = 0x00289132;
constexpr Tag kFrameRescale = 0x00289145;
constexpr Tag kSharedGroups = 0x52009229;
constexpr Tag kPerFrameGroups = 0x52009230;

using Mapping = std::function<double(double)>;

double as_short(int64_t bits, bool is_signed) {
  return static_cast<double>(is_signed && bits >= 0x8000 ? bits - 0x10000 : bits);
}

/// A lookup table. Values beyond its ends get its first or last entry.
struct LookupTable {
  LookupTable(const Tags& tags, Tag descriptor, std::string_view data, bool is_signed)
      : first(as_short(tags.unsigned_short(descriptor, 1), is_signed)),
        white(std::ldexp(1, static_cast<int>(
                                std::clamp<int64_t>(tags.unsigned_short(descriptor, 2), 1, 16))) -
              1) {
    const int64_t stated = tags.unsigned_short(descriptor);
    const size_t count = stated > 0 ? stated : 0x10000;
    const size_t width = data.size() >= 2 * count ? 2 : 1;
    if (data.size() < count) throw BadImage("its lookup table is missing or cut short");
    for (size_t i = 0; i < count; ++i)
      entries.push_back(static_cast<double>(number_at(data, i * width, width)));
    if (std::ranges::max(entries) > white) white = 0xFFFF;
  }

  double operator()(double value) const {
    const double index =
        value > first ? std::min(value - first, static_cast<double>(entries.size() - 1)) : 0;
    return entries[static_cast<size_t>(index)];
  }

  double first;
  double white;
  std::vector<double> entries{};
};

/// An enhanced file keeps a frame's rescale and window in a group, and a classic one at the top.
Tags group_of(const Tags& tags, int64_t frame, Tag group, Tag member) {
  for (const Tags& groups : {tags.item(kPerFrameGroups, frame), tags.item(kSharedGroups)}) {
    if (Tags found = groups.item(group); found.decimal(member)) return found;
  }
  return tags;
}

/// Returns the mapping to the modality's units, or nothing if the stored values are in them.
Mapping rescale_of(const Tags& tags, int64_t frame, bool is_signed) {
  if (const Tags table = tags.item(kModalityTable); !table.bytes(kTableData).empty())
    return LookupTable(table, kTableDescriptor, table.bytes(kTableData), is_signed);
  const Tags own = group_of(tags, frame, kFrameRescale, kRescaleSlope);
  const double slope = own.decimal(kRescaleSlope).value_or(1);
  const double intercept = own.decimal(kRescaleIntercept).value_or(0);
  if (slope == 0 || (slope == 1 && intercept == 0)) return {};
  return [=](double value) { return slope * value + intercept; };
}

/// Returns the mapping from those units to [0, 1], or nothing if the file has none.
Mapping window_of(const Tags& tags, int64_t frame, bool is_signed) {
  if (const Tags item = tags.item(kWindowTable); !item.bytes(kTableData).empty()) {
    return [table = LookupTable(item, kTableDescriptor, item.bytes(kTableData), is_signed)](
               double value) { return table(value) / table.white; };
  }
  const Tags own = group_of(tags, frame, kFrameWindow, kWindowWidth);
  double center = own.decimal(kWindowCenter).value_or(0);
  double width = own.decimal(kWindowWidth).value_or(0);
  if (width <= 0) return {};
  if (own.word(kWindowFunction) == "SIGMOID")
    return [=](double value) { return 1 / (1 + std::exp(-4 * (value - center) / width)); };
  if (own.word(kWindowFunction) != "LINEAR_EXACT" && width > 1) {
    center -= 0.5;
    width -= 1;
  }
  return [=](double value) { return std::clamp((value - center) / width + 0.5, 0.0, 1.0); };
}

/// Maps the frame's extremes to 0 and 1. The padding around a scan does not count.
Mapping stretch_of(const Tags& tags, const StoredFrame& stored, const Mapping& rescale) {
  const double padding = tags.bytes(kPixelPaddingValue).empty()
                             ? NAN
                             : as_short(tags.unsigned_short(kPixelPaddingValue), stored.is_signed);
  Interval seen{INFINITY, -INFINITY};
  for (const float each : stored.values) {
    if (each == padding || !std::isfinite(each)) continue;
    const double value = rescale ? rescale(each) : each;
    seen = {std::min(seen.low, value), std::max(seen.high, value)};
  }
  return [seen](double value) {
    return seen.high > seen.low ? std::clamp((value - seen.low) / (seen.high - seen.low), 0.0, 1.0)
                                : 0;
  };
}

/// Writes values from 0 to `white`: as bytes if that is 255, and otherwise as floats up to 1.
void write_levels(const StoredFrame& frame, double white, Image& output) {
  const PixelType type{frame.samples, white == 255 ? Depth::u8 : Depth::f32};
  output.reshape(checked_size(frame.size.height, frame.size.width, type), type);
  if (white == 255) {
    std::ranges::transform(frame.values, output.row(0).data(), [](float value) {
      return static_cast<uint8_t>(std::clamp(value, 0.0F, 255.0F));
    });
  } else {
    std::ranges::transform(frame.values, output.row<float>(0).data(),
                           [&](float value) { return static_cast<float>(value / white); });
  }
}

/// Writes out a palette of 16-bit words that is stored as lists of entries and as linear ramps.
std::string expand_segments(std::string_view segments) {
  enum Kind : uint8_t { list, ramp };
  std::string entries;
  for (size_t at = 0; at + 6 <= segments.size() && entries.size() < 0x20000;) {
    const int64_t kind = number_at(segments, at, 2);
    const int64_t count = number_at(segments, at + 2, 2);
    if (kind != list && (kind != ramp || entries.empty()))
      throw BadImage("its palette has a kind of segment that is not read");
    if (kind == list) entries += segments.substr(at + 4, 2 * count);
    const int64_t from = number_at(entries, entries.size() - 2, 2);
    for (int64_t i = 1; kind == ramp && i <= count; ++i) {
      const int64_t rise = (number_at(segments, at + 4, 2) - from) * i;
      const int64_t entry =
          std::lrint(static_cast<double>(from * count + rise) / static_cast<double>(count));
      entries += {static_cast<char>(entry % 256), static_cast<char>(entry / 256)};
    }
    at += 4 + 2 * (kind == list ? count : 1);
  }
  return entries;
}

void display_palette(const Tags& tags, const StoredFrame& stored, Image& output) {
  checked_size(stored.size.height, stored.size.width, {3, Depth::f32});
  StoredFrame colors{
      .size = stored.size, .samples = 3, .values = std::vector<float>(3 * stored.values.size())};
  for (Tag channel = 0; channel < 3; ++channel) {
    const std::string_view plain = tags.bytes(kRedPaletteData + channel);
    const LookupTable table(tags, kRedPaletteDescriptor + channel,
                            plain.empty()
                                ? expand_segments(tags.bytes(kRedSegmentedPalette + channel))
                                : std::string(plain),
                            stored.is_signed);
    for (size_t i = 0; i < stored.values.size(); ++i)
      colors.values[3 * i + channel] =
          static_cast<float>(std::round(255 * table(stored.values[i]) / table.white));
  }
  write_levels(colors, 255, output);
}

}  // namespace

void display(const Tags& tags, int64_t frame, StoredFrame stored, bool applies_window,
             Image& output) {
  const std::string_view colors = tags.word(kPhotometricInterpretation);
  const double white = std::ldexp(1, stored.bits) - 1;
  if (stored.samples == 3) {
    if (colors.starts_with("YBR_PARTIAL") || (stored.is_ycbcr && stored.bits != 8))
      throw BadImage("its colour space is not read; save it as RGB");
    write_levels(stored, white, output);
    if (stored.is_ycbcr) ycbcr_to_rgb(output);
    return;
  }
  if (colors == "PALETTE COLOR") return display_palette(tags, stored, output);

  const bool is_inverted = colors == "MONOCHROME1";
  const Mapping rescale = rescale_of(tags, frame, stored.is_signed);
  if (!applies_window) {
    const double mirror = stored.is_signed ? -1 : white;
    for (float& value : stored.values) {
      const double upright = is_inverted ? mirror - value : value;
      value = static_cast<float>(rescale ? rescale(upright) : upright);
    }
    return write_levels(stored, 1, output);
  }
  Mapping window = window_of(tags, frame, stored.is_signed || (rescale && rescale(0) < 0));
  // Plain bytes, as from ultrasound or a screen, are ready to be shown.
  const bool are_bytes = !window && !rescale && stored.bits == 8 && !stored.is_signed;
  if (!window) window = are_bytes ? Mapping(std::identity()) : stretch_of(tags, stored, rescale);
  const double top = are_bytes ? 255 : 1;
  for (float& value : stored.values) {
    const double level = window(rescale ? rescale(value) : value);
    value = static_cast<float>(is_inverted ? top - level : level);
  }
  write_levels(stored, top, output);
}

}  // namespace passl::dicom
#endif
