#include "weights/import/weight_file.h"

#include <algorithm>
#include <fstream>
#include <set>

#include <zip.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "weights/import/pickle.h"

namespace passl {
namespace {

/// A pickle's bytes and objects. Its entries share them, and keep them alive.
struct PickleContents {
  PickleContents(std::string file, const std::string& source)
      : bytes(std::move(file)), reader(bytes, source) {}

  std::string bytes;
  PickleReader reader;
  /// Returns the bytes of one of PyTorch's storages, which lie outside the pickle itself.
  std::function<std::string(std::string_view key)> storage;
};

struct ElementType {
  std::string_view torch_name;
  std::string_view numpy_name;
  DType dtype;
};

/// Paddle saves bf16 as NumPy's uint16.
constexpr auto kElementTypes = std::to_array<ElementType>({{"FloatStorage", "f4", DType::f32},
                                                           {"DoubleStorage", "f8", DType::f64},
                                                           {"HalfStorage", "f2", DType::f16},
                                                           {"BFloat16Storage", "u2", DType::bf16},
                                                           {"LongStorage", "i8", DType::i64}});

DType dtype_named(std::string_view name) {
  for (const ElementType& type : kElementTypes) {
    if (name == type.torch_name || name == type.numpy_name) return type.dtype;
  }
  return DType::none;
}

Shape numbers_in(const Pickled& tuple) {
  Shape numbers;
  for (size_t i = 0; i < std::min<size_t>(tuple.items.size(), 8); ++i)
    numbers.push_back(tuple[i].number);
  return numbers;
}

/// A tensor as a strided view of some bytes.
struct StridedView {
  DType dtype;
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  std::vector<double> gather(std::string_view bytes, const PickleReader& reader) const {
    if (dtype == DType::none)
      reader.damaged("a weight is not of a floating-point type that can be read");
    if (strides.size() != shape.size()) reader.damaged("a tensor's strides do not fit its shape");
    const std::vector<double> all = decode(std::as_bytes(std::span(bytes)), dtype);
    std::vector<double> values(TensorType{dtype, shape}.elements());
    for (size_t i = 0; i < values.size(); ++i) {
      auto place = static_cast<size_t>(offset);
      for (size_t axis = shape.size(), rest = i; axis-- > 0; rest /= shape[axis])
        place += rest % shape[axis] * strides[axis];
      if (place >= all.size()) reader.damaged("a tensor reaches past its data");
      values[i] = all[place];
    }
    return values;
  }
};

Shape dense_strides(const Shape& shape, bool is_fortran) {
  Shape strides(shape.size());
  size_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = is_fortran ? i : shape.size() - 1 - i;
    strides[axis] = static_cast<int64_t>(stride);
    stride *= shape[axis];
  }
  return strides;
}

/// Returns an array's data. Protocol 2 has no type for bytes, so Python pickles them as a call that
/// encodes a string as Latin-1. The string itself is stored as UTF-8, which is undone here.
std::string bytes_of(const Pickled& data) {
  if (data.kind == Pickled::text) return std::string(data.bytes);
  std::string bytes;
  for (const char byte : data[0].bytes) {
    const auto code = static_cast<uint8_t>(byte);
    if ((code & 0xC0U) == 0x80 && !bytes.empty()) {
      bytes.back() = static_cast<char>(static_cast<uint8_t>(bytes.back()) << 6U | (code & 0x3FU));
    } else {
      bytes.push_back(byte);
    }
  }
  return bytes;
}

/// Walks a pickle's objects, and adds an entry for each tensor among them.
class TensorCollector {
 public:
  TensorCollector(std::shared_ptr<PickleContents> contents, std::vector<WeightFile::Entry>& entries)
      : contents_(std::move(contents)), entries_(entries) {}

  void visit(const Pickled& object, const std::string& name, int depth = 0) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest || add_tensor(object, name)) return;
    // Paddle saves a nested tensor as tuple((name, array)).
    if (object.kind == Pickled::call &&
        (object.bytes == "tuple" || object.bytes.starts_with("_rebuild_parameter"))) {
      return visit(object[0], name, depth + 1);
    }
    // A subclass of Tensor is saved as (function, class, the function's arguments, state).
    if (object.kind == Pickled::call && object.bytes.starts_with("_rebuild_from_type") &&
        object[2].items.size() <= 16) {
      add_tensor({Pickled::call, 0, object[0].bytes, object[2].items}, name);
      return;
    }
    if (object.items.size() == 2 && object[0].kind == Pickled::text && add_tensor(object[1], name))
      return;
    if (!seen_.insert(&object).second) return;

    const auto enter = [&](const Pickled& key, const Pickled& value) {
      if (key.kind != Pickled::text || key.bytes.size() > 1000) return;
      // A whole pickled module keeps its parts in these.
      const bool is_inner =
          key.bytes == "_modules" || key.bytes == "_parameters" || key.bytes == "_buffers";
      visit(value, is_inner ? name : name + (name.empty() ? "" : ".") + std::string(key.bytes),
            depth + 1);
    };
    for (const auto& [key, value] : object.entries) enter(*key, *value);
    if (object.bytes == "OrderedDict") {  // as Python 2 saved it
      for (const Pickled* pair : object[0].items) enter((*pair)[0], (*pair)[1]);
    }
    for (size_t i = 0; object.kind == Pickled::sequence && i < object.items.size(); ++i) {
      if (object[i].kind > Pickled::text)
        visit(object[i], fmt::format("{}{}{}", name, name.empty() ? "" : ".", i), depth + 1);
    }
    if (object.state != nullptr) visit(*object.state, name, depth + 1);
  }

 private:
  /// Adds an entry if `call` would make a PyTorch tensor or a NumPy array, and says whether it did.
  bool add_tensor(const Pickled& call, const std::string& name) {
    if (call.kind != Pickled::call) return false;
    if (call.bytes == "_rebuild_tensor_v2" || call.bytes == "_rebuild_tensor") {
      const StridedView view{dtype_named(call[0][1].bytes), numbers_in(call[2]),
                             numbers_in(call[3]), call[1].number};
      entries_.push_back({name, view.shape, [view, key = call[0][2].bytes, file = contents_] {
                            if (!file->storage)
                              file->reader.damaged("its tensors' data is missing");
                            return view.gather(file->storage(key), file->reader);
                          }});
    } else if (call.bytes == "_frombuffer") {
      add_array(name, call[2], call[1], call[3].bytes == "F", call[0]);
    } else if (call.bytes == "_reconstruct" && call.state != nullptr) {
      const Pickled& state = *call.state;
      add_array(name, state[1], state[2], state[3].number != 0, state[4]);
    } else {
      return false;
    }
    return true;
  }

  void add_array(const std::string& name, const Pickled& shape, const Pickled& type,
                 bool is_fortran, const Pickled& data) {
    const bool is_big_endian = type.state != nullptr && (*type.state)[1].bytes == ">";
    const StridedView view{is_big_endian ? DType::none : dtype_named(type[0].bytes),
                           numbers_in(shape), dense_strides(numbers_in(shape), is_fortran)};
    entries_.push_back(
        {.name = name,
         .shape = view.shape,
         .values = [view, &data,
                    file = contents_] { return view.gather(bytes_of(data), file->reader); },
         .is_from_paddle = true});
  }

  std::shared_ptr<PickleContents> contents_;
  std::vector<WeightFile::Entry>& entries_;
  std::set<const Pickled*> seen_;
};

/// Reads a member of PyTorch's zip archive. All members lie in one folder, which may have any name.
std::string read_member(zip_t* archive, std::string_view name, const std::string& source) {
  const char* first = zip_get_name(archive, 0, 0);
  const std::string_view any = first != nullptr ? first : "";
  const std::string path = std::string(any.substr(0, any.find('/') + 1)).append(name);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen(archive, path.c_str(), 0), zip_fclose);
  if (!member)
    reject("{} is a zip file without {}. Name a file that torch.save wrote.", source, name);
  zip_stat_t facts{};
  zip_stat(archive, path.c_str(), 0, &facts);
  std::string bytes;
  std::vector<char> chunk(1 << 16);
  for (zip_int64_t count = 0; (count = zip_fread(member.get(), chunk.data(), chunk.size())) != 0;) {
    // torch.save can be told to leave the CRCs at 0.
    if (count < 0 && facts.crc == 0 && bytes.size() == facts.size) break;
    if (count < 0 || bytes.size() >> 32U != 0)
      reject("{} is damaged in {}. Fetch or save it again.", source, name);
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

void read_archive(const std::string& source, std::vector<WeightFile::Entry>& entries) {
  zip_t* opened = zip_open(source.c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr) reject("{} is damaged: it is cut short. Fetch or save it again.", source);
  const std::shared_ptr<zip_t> archive(opened, zip_discard);
  const auto contents =
      std::make_shared<PickleContents>(read_member(opened, "data.pkl", source), source);
  contents->storage = [=](std::string_view key) {
    return read_member(archive.get(), fmt::format("data/{}", key), source);
  };
  TensorCollector(contents, entries).visit(contents->reader.next(), "");
}

/// Reads PyTorch's form from before the zip archive. It has five pickles: a magic number, a
/// version, facts about the machine, the saved object, and the keys of its storages. Each storage's
/// length and elements follow.
void read_old_torch(const std::shared_ptr<PickleContents>& contents,
                    std::vector<WeightFile::Entry>& entries) {
  PickleReader& reader = contents->reader;
  for (int i = 0; i < 3; ++i) reader.next();
  TensorCollector(contents, entries).visit(reader.next(), "");
  std::map<std::string_view, size_t> widths;
  for (const Pickled& object : reader.objects()) {
    if (object.kind != Pickled::persistent) continue;
    const std::string_view type = object[1].bytes;
    const size_t known = size_of(dtype_named(type));
    widths[object[2].bytes] =
        known > 0 ? known : (type == "IntStorage" ? 4 : (type == "ShortStorage" ? 2 : 1));
  }
  std::map<std::string_view, std::string_view> storages;
  for (const Pickled* key : reader.next().items)
    storages[key->bytes] = reader.take(reader.take_unsigned(8) * widths[key->bytes]);
  contents->storage = [storages](std::string_view key) {
    return std::string(storages.contains(key) ? storages.at(key) : "");
  };
}

}  // namespace

WeightFile::WeightFile(std::filesystem::path location) : path(std::move(location)) {
  std::string start(9, '\0');
  if (std::ifstream file(path, std::ios::binary); file) {
    file.read(start.data(), std::ssize(start));
  } else {
    reject("cannot read the weights {}: {}", path.string(), last_system_error());
  }
  // A safetensors file begins with a 64-bit length, and then a JSON object. A file that has only
  // the name, or such a length before something else, is reported as a damaged one.
  const bool is_pickled = start.starts_with("PK") || start[0] == '\x80';
  const bool has_length = start[7] == '\0' && start[8] != '\0';
  if (is_pickled ? has_length && start[8] == '{'
                 : has_length || path.extension() == ".safetensors") {
    const auto file = std::make_shared<SafetensorsFile>(path);
    safetensors = file;
    metadata = file->metadata();
    for (const std::string& name : file->names()) {
      entries.push_back({name, file->type(name).shape,
                         [=] { return decode(file->read(name), file->type(name).dtype); }});
    }
  } else if (start.starts_with("PK")) {
    read_archive(path, entries);
  } else if (start[0] == '\x80') {
    const auto contents = std::make_shared<PickleContents>(read_file(path), path);
    if (contents->bytes.find("\x8a\x0a\x6c\xfc\x9c\x46") < 16) {  // PyTorch's magic number
      read_old_torch(contents, entries);
    } else {
      TensorCollector(contents, entries).visit(contents->reader.next(), "");
    }
  } else {
    reject("{} holds no weights that can be read. Name a .safetensors, .pth or .pdparams file.",
           path.string());
  }
}

const WeightFile::Entry* WeightFile::find(std::string_view name) const {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : &*found;
}

}  // namespace passl
