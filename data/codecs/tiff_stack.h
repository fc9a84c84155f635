#pragma once

#include <vector>

#include "data/codecs/decode.h"
#include "data/codecs/tiff_file.h"

/// Works out how the pages of a TIFF file combine into one image with many bands.
namespace passl {

/// The pages that make up a file's image, and how they are arranged.
struct TiffStack {
  enum Layout : uint8_t {
    bands,     // each page is one band, or a single page holds them all
    rows,      // each page is one row, as tifffile saves an array with its bands last
    one_page,  // ImageJ's form for large files: the other bands follow the first one's bytes
  };

  TiffPage page;                  // the layout that all the pages share
  std::vector<uint64_t> offsets;  // each page's argument to TiffFile::go_to_page
  int64_t planes = 1;
  Layout layout = bands;
};

/// Finds the full-size pages, ignoring thumbnails, overviews and masks. Throws BadImage if they
/// hold more than one image.
TiffStack find_stack(const TiffFile& file, const Decoding& decoding);

}  // namespace passl
