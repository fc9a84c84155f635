#include "weights/export/pickles.h"

#include <fmt/core.h>

#include "core/support/files.h"

namespace passl {
namespace {

/// Python's pickletools module describes the opcodes.
class PickleWriter {
 public:
  explicit PickleWriter(const std::filesystem::path& path) : file_(path) { code(kPickleStart); }

  void begin_dict() { code("}("); }
  void end_dict() { code("u"); }
  void flag(bool value) { code(value ? "\x88" : "\x89"); }
  void integer(int64_t value) { counted("J", value); }
  void text(std::string_view value) {
    counted("X", std::ssize(value));
    file_.write(value);
  }

  /// As NumPy 1 pickles one, which NumPy 2 reads too: an empty array, and then its state.
  void array(const TensorToWrite& tensor) {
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
    float32();
    flag(false);  // row-major
    const std::vector<std::byte> bytes = tensor.bytes();
    counted("B", std::ssize(bytes));
    file_.write(bytes);
    code("tb");
  }

  void commit() {
    code(".");
    file_.commit();
  }

 private:
  void code(std::string_view opcodes) { file_.write(opcodes); }
  void counted(std::string_view opcode, int64_t count) {
    const auto narrow = static_cast<int32_t>(count);
    code(opcode);
    file_.write(std::as_bytes(std::span(&narrow, 1)));
  }

  void float32() {
    code("cnumpy\ndtype\n");
    text("f4");
    code("\x89\x88\x87R(");
    integer(3);
    text("<");
    code("NNN");
    for (const int64_t field : {-1, -1, 0}) integer(field);
    code("tb");
  }

  AtomicFile file_;
};

void write_arrays(PickleWriter& pickle, const std::vector<TensorToWrite>& tensors,
                  std::string (*rename)(std::string)) {
  pickle.begin_dict();
  for (const TensorToWrite& tensor : tensors) {
    if (tensor.type.dtype != DType::f32) continue;  // PyTorch's counts of batches
    pickle.text(rename(tensor.name));
    pickle.array(tensor);
  }
  pickle.end_dict();
}

void replace(std::string& name, std::string_view from, std::string_view to) {
  if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
}

std::string paddle_name(std::string name) {
  replace(name, "running_mean", "_mean");
  replace(name, "running_var", "_variance");
  return name;
}

/// It numbers the stages from 2, and a batch-norm belongs to its convolution.
std::string detectron2_name(std::string name) {
  for (int i = 1; i <= 3; ++i) replace(name, fmt::format("bn{}", i), fmt::format("conv{}.norm", i));
  replace(name, "downsample.0", "shortcut");
  replace(name, "downsample.1", "shortcut.norm");
  if (!name.starts_with("layer")) return fmt::format("stem.{}", name);
  return fmt::format("res{}{}", name[5] - '0' + 1, name.substr(6));
}

}  // namespace

void write_paddle(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors) {
  PickleWriter pickle(path);
  write_arrays(pickle, tensors, paddle_name);
  pickle.commit();
}

void write_detectron2(const std::filesystem::path& path,
                      const std::vector<TensorToWrite>& tensors) {
  PickleWriter pickle(path);
  pickle.begin_dict();
  pickle.text("model");
  write_arrays(pickle, tensors, detectron2_name);
  pickle.text("__author__");  // without one, it is taken for a file of Caffe2
  pickle.text("passl");
  pickle.text("matching_heuristics");  // finds the backbone under any prefix
  pickle.flag(true);
  pickle.text("format_version");
  pickle.integer(1);
  pickle.end_dict();
  pickle.commit();
}

}  // namespace passl
