// Finds a backbone among the tensors of a weight file, and maps our variable names to the names
// that the file has. Each architecture's conventions are in a file of its own, such as
// foreign_resnet.cpp.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weights/import/weight_file.h"

namespace passl {

class ForeignBackbone;

/// A family of architectures that can be recognised in a file.
struct ForeignFamily {
  std::string_view name;
  std::string_view marker;     // a tensor that every member has
  std::string_view reference;  // the library whose form of it we implement
  std::string_view sources;    // the programs whose files can be read, for messages
  /// The weight that reads the pixels. Its RGB filters can be adapted to other bands.
  std::string_view input_weight;
  /// Returns null if the file holds no member of the family.
  std::unique_ptr<const ForeignBackbone> (*find)(const WeightFile& file);
};

/// The backbone in a weight file. If the file holds several, this is the student's.
class ForeignBackbone {
 public:
  using Settings = std::vector<std::pair<std::string, std::string>>;

  virtual ~ForeignBackbone() = default;

  virtual const ForeignFamily& family() const = 0;
  /// Returns the tensor for one of our variables, named without "backbone.", or null.
  virtual const WeightFile::Entry* find(const std::string& name) const = 0;
  /// Returns all of the backbone's tensors, without those of any heads that lie among them.
  virtual std::vector<const WeightFile::Entry*> tensors() const = 0;
  /// Returns the recipe keys that the tensors' names and shapes imply, with their values. There are
  /// none if the backbone is not of the family's usual form.
  virtual Settings settings() const = 0;

  /// What the names of the backbone's tensors begin with, such as "module.encoder_q.".
  const std::string& prefix() const { return prefix_; }
  /// Returns the tensor for a variable of one of our heads, or null. `head` is a name such as
  /// "projector", `layer` counts that head's layers with variables, and `leaf` is a name such as
  /// "weight" or "running_mean".
  const WeightFile::Entry* find_in_head(const std::string& head, size_t layer,
                                        const std::string& leaf) const;

 protected:
  /// `file` must outlive this object.
  ForeignBackbone(const WeightFile& file, std::string prefix)
      : file_(file), prefix_(std::move(prefix)) {}

  const WeightFile& file() const { return file_; }
  /// Looks a tensor up by its full PyTorch name, and then by Paddle's name for it.
  const WeightFile::Entry* find_in_file(std::string name) const;

 private:
  const WeightFile& file_;
  std::string prefix_;
};

/// Returns the backbone in `file`, which must outlive it. Refuses a file that holds none we know.
std::unique_ptr<const ForeignBackbone> find_backbone(const WeightFile& file);

/// Whether `name` contains any of the lower-case `parts`, whatever its own case is.
bool contains_any(const std::string& name, std::initializer_list<const char*> parts);

/// Whether a prefix suggests that the tensors under it are a teacher's, and not the student's.
bool is_teacher_prefix(const std::string& prefix);

/// Returns what precedes `marker` in the name of a tensor. Of several such prefixes, it is the
/// first that does not suggest a teacher, or else the first of all.
std::optional<std::string> student_prefix(const WeightFile& file, std::string_view marker);

}  // namespace passl
