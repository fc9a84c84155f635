#pragma once

// Device memory for the variables of a model.

#include <cstdint>
#include <span>
#include <vector>

#include "core/graph/graph.h"
#include "core/runtime/backend.h"

namespace passl {

/// Holds the values of a set of Variables on a device, in one buffer for each region. They start as
/// zeros.
class Store {
 public:
  /// Both arguments must outlive the store, and no variable may be declared afterwards.
  Store(Backend& backend, const Variables& variables);

  /// Gives every variable of the training state its starting value.
  void initialize(uint64_t seed);
  /// Does the same for the variables of one region, which need not be part of the state.
  void initialize(uint64_t seed, Region region);

  /// These two copy raw bytes. `bytes` may be shorter than the variable, and then covers its start.
  /// A variable that is divided among ranks is written whole, and each rank keeps its own bytes.
  void write_bytes(const Variable& variable, std::span<const std::byte> bytes);
  void read_bytes(const Variable& variable, std::span<std::byte> bytes) const;
  /// Returns the bytes of Variables::held_range, which is the only way to read a divided variable.
  std::vector<std::byte> read_held(const Variable& variable) const;

  /// These two convert from and to doubles, whatever the variable's type.
  void write(const Variable& variable, std::span<const double> values);
  std::vector<double> read(const Variable& variable) const;
  /// These two handle scalars of the master type, and allocate nothing.
  void write_scalar(const Variable& variable, double value);
  double read_scalar(const Variable& variable) const;

  std::byte* address(Home home) const;
  const Variables& variables() const { return variables_; }

 private:
  bool holds_all_of(const Variable& variable) const;
  std::byte* checked_address(const Variable& variable, size_t bytes) const;

  Backend& backend_;
  const Variables& variables_;
  std::vector<Buffer> regions_;
};

}  // namespace passl
