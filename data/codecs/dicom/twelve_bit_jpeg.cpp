#ifdef PASSL_HAS_GDCM
#include <cstdio>

extern "C" {
#include <gdcmjpeg/12/jpeglib.h>
}

#include "data/codecs/dicom/deep_jpeg_reader.h"

bool passl::dicom::decode_12_bit_jpeg(std::string_view stream, Image& output) {
  return read_deep_jpeg(stream, output);
}
#endif
