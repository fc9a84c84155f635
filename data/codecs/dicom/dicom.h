#pragma once

#include <memory>

#include "data/codecs/codecs.h"

/// Reads the pixels of DICOM files (docs/data.md). Only the tags that describe pixels are looked
/// at, and no message quotes a tag's text, so nothing about a patient can reach an output.
namespace passl {

/// Whether the file has DICOM's signature, or begins like a data set without one.
bool is_dicom(std::string_view file);
/// This many bytes from the start of a file are enough for `is_dicom`.
constexpr size_t kDicomSignatureEnd = 132;

/// A parsed file, whose frames are decoded one at a time. Every member function throws BadImage.
class DicomFile {
 public:
  explicit DicomFile(std::string_view file);
  DicomFile(const DicomFile&) = delete;
  DicomFile& operator=(const DicomFile&) = delete;
  ~DicomFile();

  int64_t frames() const;
  ImageView decode(int64_t frame, const Decoding& decoding, Image& buffer) const;

 private:
  struct Content;
  std::unique_ptr<const Content> content_;
};

/// Decodes a file with a single frame.
Decoded decode_dicom(std::string_view file, const Decoding& decoding, Image& buffer);

}  // namespace passl
