#pragma once

#include <functional>
#include <optional>
#include <string>

#include "data/codecs/decode.h"

/// Cuts an image that may be larger than memory into square tiles.
namespace passl {

struct Tiling {
  int size = 0;
  int stride = 0;  // from one tile's corner to the next one's
};

struct Tile {
  std::optional<int64_t> frame;  // set only if the file has several
  Box box;                       // within the scene
  ImageView pixels;
};

using TileSink = std::function<void(const Tile&)>;

/// Calls `sink` for each tile. The last tile of a row or column is moved inwards to end at the
/// edge, so all pixels are covered. A side that is shorter than a tile stays as it is.
void cut_image(ImageView image, Tiling tiling, const TileSink& sink);

/// Does the same for a file. TIFF and JPEG 2000 are decoded a part at a time, and DICOM a frame at
/// a time. Other formats are decoded whole. Throws BadImage.
void cut_file(const std::string& path, const Decoding& decoding, Tiling tiling,
              const TileSink& sink);

}  // namespace passl
