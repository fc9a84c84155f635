#pragma once
// The body of both functions of deep_jpeg.h. Include one build's jpeglib.h first: each has its own
// types and symbols under the same names.

#include <algorithm>
#include <csetjmp>

#include "data/codecs/dicom/deep_jpeg.h"

namespace passl::dicom {

static bool read_deep_jpeg(std::string_view stream, Image& output) {
  std::jmp_buf escape;
  jpeg_error_mgr errors{};
  jpeg_decompress_struct reader{};
  reader.err = jpeg_std_error(&errors);
  reader.client_data = &escape;
  // NOLINTBEGIN(modernize-avoid-setjmp-longjmp): exceptions cannot pass through libjpeg
  errors.error_exit = [](j_common_ptr self) {
    std::longjmp(*static_cast<std::jmp_buf*>(self->client_data), 1);
  };
  errors.emit_message = [](j_common_ptr self, int level) {
    if (level < 0) self->err->error_exit(self);  // a warning means damage
  };
  if (setjmp(escape) != 0) return jpeg_destroy_decompress(&reader), false;
  // NOLINTEND(modernize-avoid-setjmp-longjmp)
  jpeg_create_decompress(&reader);
  jpeg_source_mgr source{
      .next_input_byte = reinterpret_cast<const JOCTET*>(stream.data()),
      .bytes_in_buffer = stream.size(),
      .init_source = [](j_decompress_ptr /*self*/) {},
      .fill_input_buffer = [](j_decompress_ptr /*self*/) -> boolean { return FALSE; },
      .skip_input_data =
          [](j_decompress_ptr self, long wanted) {
            const size_t count = std::min<size_t>(std::max(wanted, 0L), self->src->bytes_in_buffer);
            self->src->next_input_byte += count;
            self->src->bytes_in_buffer -= count;
          },
      .resync_to_restart = jpeg_resync_to_restart,
      .term_source = [](j_decompress_ptr /*self*/) {}};
  reader.src = &source;
  const ImageView wanted = output.view();
  bool is_whole = jpeg_read_header(&reader, TRUE) == JPEG_HEADER_OK &&
                  Size{static_cast<int>(reader.image_height),
                       static_cast<int>(reader.image_width)} == wanted.size &&
                  reader.num_components == wanted.type.channels;
  reader.jpeg_color_space = reader.out_color_space = JCS_UNKNOWN;
  is_whole = is_whole && jpeg_start_decompress(&reader) != FALSE;
  for (int y = 0; is_whole && y < wanted.size.height; ++y) {
    JSAMPLE* row = output.row<JSAMPLE>(y).data();
    is_whole = jpeg_read_scanlines(&reader, &row, 1) == 1;
  }
  jpeg_destroy_decompress(&reader);
  return is_whole;
}

}  // namespace passl::dicom
