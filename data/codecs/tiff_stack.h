#pragma once

#include <vector>

#include "data/codecs/decode.h"
#include "data/codecs/tiff_file.h"

namespace passl {

/// Which pages of a TIFF file make its one image, and how.
struct TiffStack {
  enum Layout : uint8_t {
    bands,     // each page has one, unless there is a single page
    rows,      // each page is a row, as tifffile saves an array with its bands last
    one_page,  // ImageJ's form for large files: the other bands follow the first one's bytes
  };

  TiffPage page;                  // they are all alike
  std::vector<uint64_t> offsets;  // for TiffFile::go_to_page
  int64_t planes = 1;
  Layout layout = bands;
};

/// Passes over thumbnails, overviews and masks. Throws BadImage if the rest is more than one image.
TiffStack find_stack(const TiffFile& file, const Decoding& decoding);

}  // namespace passl
