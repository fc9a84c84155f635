#include "core/runtime/store.h"

#include "core/support/error.h"

namespace passl {

Store::Store(Backend& backend, const Variables& variables)
    : backend_(backend), variables_(variables) {
  for (size_t i = 0; i < kRegionCount; ++i)
    regions_.push_back(backend.allocate(variables.allocated(static_cast<Region>(i)).size()));
}

void Store::initialize(uint64_t seed) {
  // A copy lies in a later region than its source, so the source is filled first.
  for (size_t i = 0; i < kRegionCount; ++i) {
    if (const auto region = static_cast<Region>(i); is_state(region)) initialize(seed, region);
  }
}

void Store::initialize(uint64_t seed, Region region) {
  for (const Variable* variable : variables_.in(region)) {
    if (variable->init.kind == Init::copy) {
      write_bytes(variable->own_part(), read_held(*variable->init.source));
    } else {
      write(*variable, initial_values(*variable, seed));
    }
  }
}

std::byte* Store::address(Home home) const {
  require(home.offset < kOnOtherRank, "a variable is used on a rank that does not hold it");
  const Region host = variables_.host_of(home.region);
  return regions_.at(static_cast<size_t>(host)).get() +
         (home.offset - variables_.allocated(host).first);
}

bool Store::holds_all_of(const Variable& variable) const {
  return variables_.held_range(variable).size() == variable.type.bytes();
}

std::byte* Store::checked_address(const Variable& variable, size_t bytes) const {
  require(bytes <= variable.type.bytes(), "{} has fewer than {} bytes", variable.name, bytes);
  require(holds_all_of(variable), "this rank does not hold all of {}", variable.name);
  return address({variable.region, variable.offset});
}

void Store::write_bytes(const Variable& variable, std::span<const std::byte> bytes) {
  if (holds_all_of(variable) || !is_held(variable))
    return backend_.upload(checked_address(variable, bytes.size()), bytes);
  require(bytes.size() == variable.type.bytes(), "{} is divided, and must be given whole",
          variable.name);
  if (variable.split)
    return write_bytes(variable.own_part(), variable.split.take(variable.type, bytes));
  if (const ByteRange held = variables_.held_range(variable); held.size() > 0) {
    backend_.upload(address({variable.region, variable.offset + held.first}),
                    bytes.subspan(held.first, held.size()));
  }
}

std::vector<std::byte> Store::read_held(const Variable& variable) const {
  const ByteRange held = variables_.held_range(variable);
  std::vector<std::byte> bytes(held.size());
  if (!bytes.empty())
    backend_.download(bytes, address({variable.region, variable.offset + held.first}));
  return bytes;
}

void Store::read_bytes(const Variable& variable, std::span<std::byte> bytes) const {
  backend_.download(bytes, checked_address(variable, bytes.size()));
}

void Store::write(const Variable& variable, std::span<const double> values) {
  write_bytes(variable, encode(values, variable.type.dtype));
}

std::vector<double> Store::read(const Variable& variable) const {
  std::vector<std::byte> bytes(variable.type.bytes());
  read_bytes(variable, bytes);
  return decode(bytes, variable.type.dtype);
}

void Store::write_scalar(const Variable& variable, double value) {
  const auto narrow = static_cast<float>(value);
  write_bytes(variable, variable.type.dtype == DType::f64 ? std::as_bytes(std::span(&value, 1))
                                                          : std::as_bytes(std::span(&narrow, 1)));
}

double Store::read_scalar(const Variable& variable) const {
  const auto read_as = [&](auto value) -> double {
    read_bytes(variable, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  };
  return variable.type.dtype == DType::f64 ? read_as(0.0) : read_as(0.0F);
}

}  // namespace passl
