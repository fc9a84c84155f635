#include "data/inspect/tally.h"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "data/codecs/alpha.h"
#include "data/inspect/levels.h"

namespace passl {
namespace {

/// Each image has a 16-bit note. Its low byte holds these flags, and its high byte holds the share
/// of the range that the image spans.
enum Note : uint8_t { kWasRead = 1, kIsClipped = 2, kLosesBand = 4, kHasSpan = 8 };

/// This is just over the sixteenth of a 16-bit range that 12-bit data spans.
constexpr double kFaintSpan = 0.07;
constexpr double kMostClipped = 0.05;
constexpr double kMostFaint = 0.02;

uint16_t note_on(ImageView image, const PixelFormat& format) {
  unsigned note = kWasRead;
  if (image.type.has_alpha && image.type.channels != format.channels &&
      use_of_alpha(image) == AlphaUse::band)
    note |= kLosesBand;
  if (image.type.depth == Depth::u8) return note;
  const std::vector<float> values = sorted_values(image, 4096 / (1 + image.type.colors()));
  if (values.empty() || values.front() == values.back()) return note;

  const Interval range = range_for(image, format);
  const double width = range.high - range.low;
  // The lowest and highest values may be a fill or a saturation, which lose nothing by being
  // clipped.
  const auto is_clipped = [&](float value) {
    return value != values.front() && value != values.back() &&
           (value < range.low - width / 100 || value > range.high + width / 100);
  };
  if (4 * std::ranges::count_if(values, is_clipped) > std::ssize(values)) return note | kIsClipped;
  const auto span =
      static_cast<unsigned>(255 * std::min(1.0, (values.back() - values.front()) / width));
  return note | kHasSpan | span << 8U;
}

}  // namespace

PixelLosses& PixelLosses::operator+=(const PixelLosses& other) {
  images += other.images;
  for (const auto kind : {&PixelLosses::clipped, &PixelLosses::faint, &PixelLosses::lost_band}) {
    if ((this->*kind).count == 0) (this->*kind).example = (other.*kind).example;
    (this->*kind).count += (other.*kind).count;
  }
  faint_span = std::max(faint_span, other.faint_span);
  other_span = std::min(other_span, other.other_span);
  return *this;
}

std::string PixelLosses::misfit() const {
  const auto all = static_cast<double>(images);
  const bool is_clipped = static_cast<double>(clipped.count) > kMostClipped * all;
  const bool is_faint = static_cast<double>(faint.count) > kMostFaint * all &&
                        other_span > 2 * std::max(faint_span, kFaintSpan);
  if (!is_clipped && !is_faint) return "";
  return PixelLosses{images, is_clipped ? clipped : Counted{}, faint}.sentences().front();
}

std::vector<std::string> PixelLosses::sentences() const {
  std::vector<std::string> sentences;
  const auto add = [&](const Counted& kind, const char* what) {
    if (kind.count > 0)
      sentences.push_back(
          fmt::format("{} of {} images, such as {}, {}", kind.count, images, kind.example, what));
  };
  add(clipped, "have over a quarter of their values beyond the range, which clips them");
  add(faint, "use so little of the range that they are nearly flat");
  add(lost_band,
      "have a last channel that is marked as alpha, and is dropped. If it is a band, raise "
      "data.channels by one");
  return sentences;
}

Picture Tally::fetch(int64_t index, const Demand& demand, Image& buffer) const {
  // A partial picture does no harm here: only JPEG files are decoded in part, and they have 8 bits
  // and no alpha.
  const Picture picture = source_.fetch(index, demand, buffer);
  if (notes_[index].load(std::memory_order_relaxed) == 0)
    notes_[index].store(note_on(picture.pixels, format_), std::memory_order_relaxed);
  return picture;
}

std::string Tally::notes() const {
  const std::vector<uint16_t> plain(notes_.begin(), notes_.end());
  return {reinterpret_cast<const char*>(plain.data()), plain.size() * sizeof(uint16_t)};
}

void Tally::merge(std::string_view notes) {
  for (size_t i = 0; i < notes_.size(); ++i) {
    uint16_t note = 0;
    std::memcpy(&note, &notes.at(i * sizeof note), sizeof note);
    notes_[i] |= note;
  }
}

PixelLosses Tally::losses() const {
  PixelLosses losses;
  for (int64_t i = 0; i < size(); ++i) {
    const unsigned note = notes_[i];
    const auto count = [&](Counted& kind) {
      if (kind.count++ == 0) kind.example = name(i);
    };
    losses.images += note & kWasRead;
    if ((note & kIsClipped) != 0) count(losses.clipped);
    if ((note & kLosesBand) != 0) count(losses.lost_band);
    if ((note & kHasSpan) == 0) continue;
    const double span = (note >> 8U) / 255.0;
    if (span < kFaintSpan) {
      count(losses.faint);
      losses.faint_span = std::max(losses.faint_span, span);
    } else {
      losses.other_span = std::min(losses.other_span, span);
    }
  }
  return losses;
}

}  // namespace passl
