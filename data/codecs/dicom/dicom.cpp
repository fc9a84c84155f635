#include "data/codecs/dicom/dicom.h"

#include <fmt/core.h>

#ifdef PASSL_HAS_GDCM
#include "data/codecs/dicom/display.h"
#endif

namespace passl {

bool is_dicom(std::string_view file) {
  if (file.size() < kDicomSignatureEnd) return false;
  // Without the preamble, a file begins with an early tag of group 2 or 8.
  const int64_t group = number_at(file, 0, 2);
  return file.substr(128, 4) == "DICM" ||
         ((group == 2 || group == 8) && number_at(file, 2, 2) < 0x20);
}

#ifdef PASSL_HAS_GDCM

struct DicomFile::Content {
  explicit Content(std::string_view file) : tags(dicom::Tags::parse(file)), frames(tags) {}

  dicom::Tags tags;
  dicom::Frames frames;
};

DicomFile::DicomFile(std::string_view file) : content_(std::make_unique<Content>(file)) {}

int64_t DicomFile::frames() const { return content_->frames.count(); }

ImageView DicomFile::decode(int64_t frame, const Decoding& decoding, Image& buffer) const {
  dicom::display(content_->tags, frame, content_->frames.decode(frame), decoding.applies_windows,
                 buffer);
  return buffer.view();
}

#else

struct DicomFile::Content {};
DicomFile::DicomFile(std::string_view /*file*/) { refuse_without_library("DICOM", "GDCM"); }
int64_t DicomFile::frames() const { refuse_without_library("DICOM", "GDCM"); }
ImageView DicomFile::decode(int64_t /*frame*/, const Decoding& /*decoding*/,
                            Image& /*buffer*/) const {
  refuse_without_library("DICOM", "GDCM");
}

#endif

DicomFile::~DicomFile() = default;

Decoded decode_dicom(std::string_view file, const Decoding& decoding, Image& buffer) {
  const DicomFile dicom(file);
  if (dicom.frames() > 1) {
    throw BadImage(
        fmt::format("it holds {} frames; passl_data tile makes an image of each", dicom.frames()));
  }
  return {Picture(dicom.decode(0, decoding, buffer))};
}

}  // namespace passl
