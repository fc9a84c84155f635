#pragma once

// What every operation has in common, and the handle that holds any one of them.
//
// An operation is a plain struct of attributes, in the header of its family in this folder. Its
// comment reads `inputs -> outputs`. An optional operand keeps its position when it is absent.
// backends/reference defines the arithmetic. Most of the project includes this header, so it must
// name no particular operation.

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "core/graph/tensor_type.h"

namespace passl {

struct Operation;

/// How an operation treats the images of a batch. This decides whether it can run on one rank's or
/// one micro-batch's images alone (see train/plan).
enum class BatchUse : uint8_t {
  per_image,       // an image's rows of each output depend on no other image
  sums_images,     // each output is a sum with one term for each image
  layer_gradient,  // the first output is like per_image's, and the others like sums_images'
  moves_images,    // the output holds the same images in another order
  conditional,     // it depends on attributes or shapes, so placement needs a rule for it
  outside_step,    // it is never traced by a method, only added around the placed step
};

/// Whether the backward pass may compute an operation's outputs again, to avoid keeping them.
enum class Recomputation : uint8_t {
  cheap,      // one pass over memory: recomputed wherever that lowers the peak
  expensive,  // recomputed only in the first blocks, or in all with `recompute: blocks`
  dominant,  // most of a step's arithmetic in every block: recomputed only with `recompute: blocks`
  never,
};

/// Allows an output to take over the memory of an input, if the two have the same type and nothing
/// reads the input later. Kernels must give the same result either way.
struct InPlace {
  size_t input;
  size_t output;
};

/// The members that the struct of every operation must have. None has a default, because a wrong
/// one would change results, memory or the balance of a pipeline without any error.
/// `multiplications` counts those of a convolution or matrix product by its plain definition, and
/// is 0 for an operation whose time is spent on moving memory.
template <class T>
concept OperationStruct = requires(const Operation& operation) {
  { T::kName } -> std::convertible_to<std::string_view>;
  { T::kBatchUse } -> std::convertible_to<BatchUse>;
  { T::kRecomputation } -> std::convertible_to<Recomputation>;
  { T::kInPlace } -> std::convertible_to<std::span<const InPlace>>;
  { T::multiplications(operation) } -> std::same_as<int64_t>;
};

/// Holds the struct of any one operation. Copies share it, and it never changes: to alter an
/// attribute, copy the struct and make a new Op.
class Op {
 public:
  /// The required members of the struct that is held.
  struct Traits {
    const std::type_info* type;
    std::string_view name;
    BatchUse batch_use;
    Recomputation recomputation;
    std::span<const InPlace> in_place;
    int64_t (*multiplications)(const Operation&);
  };

  template <OperationStruct T>
  Op(T attributes)  // NOLINT(google-explicit-constructor)
      : traits_(&kTraitsOf<T>), attributes_(std::make_shared<T>(std::move(attributes))) {}

  const Traits& traits() const { return *traits_; }

  template <OperationStruct T>
  bool is() const {
    return *traits_->type == typeid(T);
  }

  /// Returns the struct if it is a T, and null otherwise. It lives as long as any copy of this Op.
  template <OperationStruct T>
  const T* as() const {
    return is<T>() ? static_cast<const T*>(attributes_.get()) : nullptr;
  }

 private:
  template <class T>
  static constexpr Traits kTraitsOf{.type = &typeid(T),
                                    .name = T::kName,
                                    .batch_use = T::kBatchUse,
                                    .recomputation = T::kRecomputation,
                                    .in_place = T::kInPlace,
                                    .multiplications = &T::multiplications};

  const Traits* traits_;
  std::shared_ptr<const void> attributes_;
};

inline std::string_view name_of(const Op& op) { return op.traits().name; }

/// An operation with the types of its operands: all that a back end needs to prepare a kernel.
struct Operation {
  Op op;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
};

/// Returns the positions of the inputs whose memory `output` may take over, in order of preference.
std::vector<size_t> overwritable_inputs(const Op& op, size_t output);

}  // namespace passl
