#include "data/tiling/scene.h"

#include <algorithm>

#include "core/support/mapped_file.h"
#include "data/codecs/dicom/dicom.h"

namespace passl {
namespace {

/// A part holds several tiles, so that the file's own tiles are seldom decoded twice.
constexpr int kUsualPartSide = 2048;

std::vector<int> tile_starts(int side, Tiling tiling) {
  std::vector<int> starts;
  for (int start = 0; start + tiling.size < side; start += tiling.stride) starts.push_back(start);
  starts.push_back(std::max(0, side - tiling.size));
  return starts;
}

/// Splits the starts into runs whose tiles together span at most `side`, or else one tile.
std::vector<std::span<const int>> runs_of(std::span<const int> starts, int tile, int side) {
  std::vector<std::span<const int>> runs;
  while (!starts.empty()) {
    size_t count = 1;
    while (count < starts.size() && starts[count] + tile - starts.front() <= side) ++count;
    runs.push_back(starts.first(count));
    starts = starts.subspan(count);
  }
  return runs;
}

/// Has `read` decode parts of up to `largest`, and cuts each.
void cut_in_parts(Size scene, Size largest, const std::function<ImageView(Box)>& read,
                  Tiling tiling, const TileSink& sink) {
  const Size tile{std::min(tiling.size, scene.height), std::min(tiling.size, scene.width)};
  const std::vector<int> all_tops = tile_starts(scene.height, tiling);
  const std::vector<int> all_lefts = tile_starts(scene.width, tiling);
  for (const std::span<const int> tops : runs_of(all_tops, tile.height, largest.height)) {
    for (const std::span<const int> lefts : runs_of(all_lefts, tile.width, largest.width)) {
      const Box part{
          tops.front(),
          lefts.front(),
          {tops.back() + tile.height - tops.front(), lefts.back() + tile.width - lefts.front()}};
      const Picture picture(read(part), scene, part.top, part.left);
      for (const int top : tops) {
        for (const int left : lefts) sink({{}, {top, left, tile}, picture.crop({top, left, tile})});
      }
    }
  }
}

void cut_frames(std::string_view file, const Decoding& decoding, Tiling tiling,
                const TileSink& sink) {
  const DicomFile dicom(file);
  Image buffer;
  for (int64_t frame = 0; frame < dicom.frames(); ++frame) {
    cut_image(dicom.decode(frame, decoding, buffer), tiling, [&](Tile tile) {
      if (dicom.frames() > 1) tile.frame = frame;
      sink(tile);
    });
  }
}

}  // namespace

void cut_image(ImageView image, Tiling tiling, const TileSink& sink) {
  cut_in_parts(image.size, image.size, [&](Box part) { return image.crop(part); }, tiling, sink);
}

void cut_file(const std::string& path, const Decoding& decoding, Tiling tiling,
              const TileSink& sink) {
  const MappedFile mapped(path);
  const std::string_view file = mapped.bytes();
  if (!mapped.problem().empty()) throw BadImage("it cannot be opened: " + mapped.problem());
  if (is_dicom(file)) return cut_frames(file, decoding, tiling, sink);
  Image buffer;
  const auto cut_with = [&](Size scene, Size largest, const std::function<ImageView(Box)>& decode) {
    cut_in_parts(
        scene, largest, [&](Box part) { return mapped.release_pages(), decode(part); }, tiling,
        sink);
  };
  constexpr Size kSquare{kUsualPartSide, kUsualPartSide};
  if (is_jpeg2000(file)) {
    return cut_with(size_of_jpeg2000(file), kSquare,
                    [&](Box part) { return decode_jpeg2000(file, buffer, part).picture.pixels; });
  }
  if (const TiffOutline tiff = is_tiff(file) ? outline_of_tiff(file) : TiffOutline{};
      tiff.is_divisible) {
    const Size band{kUsualPartSide * kUsualPartSide / tiff.size.width, tiff.size.width};
    return cut_with(tiff.size, tiff.is_in_strips ? band : kSquare,
                    [&](Box part) { return decode_tiff_part(file, part, buffer); });
  }
  cut_image(decode_picture(file, decoding, {}, buffer).pixels, tiling, sink);
}

}  // namespace passl
