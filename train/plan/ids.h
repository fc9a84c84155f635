// Typed indices for planning, which numbers several kinds of thing at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/graph/graph.h"

namespace passl {

/// A value of the logical step's graph.
enum class ValueId : uint32_t {};
/// An Item of a Placement.
enum class ItemId : uint32_t {};
/// A Task of a Placement.
enum class TaskId : uint32_t {};
/// An entry of LogicalStep::sums.
enum class SumId : uint32_t {};

/// `tensor` must not be absent.
inline ValueId id_of(Tensor tensor) { return static_cast<ValueId>(tensor.id); }

template <class Id>
constexpr size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

/// A vector that only one kind of id can index.
template <class Id, class T>
class IdVector {
 public:
  IdVector() = default;
  IdVector(size_t size, const T& value) : entries_(size, value) {}

  T& operator[](Id id) { return entries_[index_of(id)]; }
  const T& operator[](Id id) const { return entries_[index_of(id)]; }
  size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

  /// The id that the next `add` will return.
  Id next_id() const { return static_cast<Id>(size()); }
  Id add(T entry) {
    const Id id = next_id();
    entries_.push_back(std::move(entry));
    return id;
  }
  /// Returns all ids, in ascending order.
  std::vector<Id> ids() const {
    std::vector<Id> all(size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Id>(i);
    return all;
  }

 private:
  std::vector<T> entries_;
};

}  // namespace passl
