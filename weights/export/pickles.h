// Writes Python pickles that hold NumPy arrays, which is how Paddle and Detectron2 store weights.
#pragma once

#include <string_view>

#include "core/support/files.h"
#include "weights/safetensors.h"

namespace passl {

/// Every pickle that we write begins with these bytes, by which it can be recognised. They declare
/// protocol 3, push the value "passl", and pop it again.
constexpr std::string_view kPickleStart =
    "\x80\x03"
    "C\x05passl0";

/// Writes one object. Between begin_dict and end_dict, keys and values alternate.
class PickleWriter {
 public:
  explicit PickleWriter(const std::filesystem::path& path);

  void begin_dict();
  void end_dict();
  void flag(bool value);
  void integer(int64_t value);
  void text(std::string_view value);
  /// Writes a whole dictionary of the fp32 tensors, each under the key `rename(its name)`.
  void arrays(const std::vector<TensorToWrite>& tensors, std::string (*rename)(std::string));

  /// Ends the pickle, and moves the file into place.
  void commit();

 private:
  void array(const TensorToWrite& tensor);
  void float32_dtype();
  void code(std::string_view opcodes) { file_.write(opcodes); }
  /// Writes an opcode and its 32-bit argument.
  void code(std::string_view opcode, int64_t argument);

  AtomicFile file_;
};

/// Returns `name` with the first occurrence of `from`, if there is one, replaced by `to`.
std::string replace_first(std::string name, std::string_view from, std::string_view to);

}  // namespace passl
