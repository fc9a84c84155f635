#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gdcm {
class DataElement;
class DataSet;
}  // namespace gdcm

/// Reads the values of a DICOM data set, which GDCM parses.
namespace passl::dicom {

/// A tag's group and element as one number, as in 0x00280010 for (0028,0010).
using Tag = uint32_t;

/// A data set, or an item of a sequence within one. A tag that is absent has an empty value. Copies
/// share the data. Every member function may throw BadImage.
class Tags {
 public:
  static Tags parse(std::string_view file);

  /// The UID of the file's transfer syntax, or "" if it names none.
  const std::string& syntax() const { return syntax_; }

  /// Numbers of 16 bits and more are little-endian here, whatever the file's order.
  std::string_view bytes(Tag tag) const;
  /// Reads a code such as MONOCHROME2, without its padding.
  std::string_view word(Tag tag) const;
  /// Reads the number at `index` of a tag with unsigned 16-bit values.
  int64_t unsigned_short(Tag tag, size_t index = 0) const;
  /// Reads the first number of a tag that holds them as text.
  std::optional<double> decimal(Tag tag) const;
  /// Returns an item of a sequence, or an empty data set if there is none.
  Tags item(Tag tag, int64_t index = 0) const;
  /// Returns the pieces of compressed pixel data, after the table of the frames' offsets.
  std::vector<std::string_view> fragments(Tag tag) const;

 private:
  const gdcm::DataElement* find(Tag tag) const;

  std::shared_ptr<const gdcm::DataSet> set_;
  std::string syntax_;
};

}  // namespace passl::dicom
