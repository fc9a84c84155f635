// Python's pickletools module describes the opcodes.

#include "weights/export/pickles.h"

namespace passl {

PickleWriter::PickleWriter(const std::filesystem::path& path) : file_(path) { code(kPickleStart); }

void PickleWriter::begin_dict() { code("}("); }

void PickleWriter::end_dict() { code("u"); }

void PickleWriter::flag(bool value) { code(value ? "\x88" : "\x89"); }

void PickleWriter::integer(int64_t value) { code("J", value); }

void PickleWriter::text(std::string_view value) {
  code("X", std::ssize(value));
  file_.write(value);
}

void PickleWriter::arrays(const std::vector<TensorToWrite>& tensors,
                          std::string (*rename)(std::string)) {
  begin_dict();
  for (const TensorToWrite& tensor : tensors) {
    if (tensor.type.dtype != DType::f32) continue;  // only PyTorch has num_batches_tracked
    text(rename(tensor.name));
    array(tensor);
  }
  end_dict();
}

// This is the form that NumPy 1 writes, and NumPy 2 reads too: an empty array, and then its state.
void PickleWriter::array(const TensorToWrite& tensor) {
  code("cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n");
  integer(0);
  code(
      "\x85"
      "C\x01"
      "b\x87R(");
  integer(1);
  code("(");
  for (const int64_t size : tensor.type.shape) integer(size);
  code("t");
  float32_dtype();
  flag(false);  // not in Fortran order
  const std::vector<std::byte> bytes = tensor.bytes();
  code("B", std::ssize(bytes));
  file_.write(bytes);
  code("tb");
}

void PickleWriter::commit() {
  code(".");
  file_.commit();
}

void PickleWriter::code(std::string_view opcode, int64_t argument) {
  const auto narrow = static_cast<int32_t>(argument);
  code(opcode);
  file_.write(std::as_bytes(std::span(&narrow, 1)));
}

void PickleWriter::float32_dtype() {
  code("cnumpy\ndtype\n");
  text("f4");
  code("\x89\x88\x87R(");
  integer(3);
  text("<");
  code("NNN");
  for (const int64_t field : {-1, -1, 0}) integer(field);
  code("tb");
}

std::string replace_first(std::string name, std::string_view from, std::string_view to) {
  if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  return name;
}

}  // namespace passl
