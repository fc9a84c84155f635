#pragma once

#include <string>
#include <string_view>

/// Checks a DICOM file before GDCM sees it. GDCM allocates whatever length an element claims, and
/// as Debian builds it, it ends the whole process at many kinds of damage.
namespace passl::dicom {

constexpr std::string_view kBigEndianSyntax = "1.2.840.10008.1.2.2";

/// The elements of a file that describe its pixels. Each lies within its parent and the file.
struct CheckedDataSet {
  std::string syntax{};  // the UID of the transfer syntax
  bool is_explicit = false;
  bool is_big_endian = false;
  std::string bytes{};  // inflated, if the syntax is the deflated one
};

/// Throws BadImage.
CheckedDataSet check_structure(std::string_view file);

}  // namespace passl::dicom
