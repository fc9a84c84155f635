#include "core/graph/variables.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/support/error.h"
#include "core/support/random.h"

namespace passl {

bool holds_layers(Region region) {
  return region == Region::parameters || region == Region::teacher ||
         region == Region::statistics || region == Region::teacher_statistics ||
         region == Region::fixed || region == Region::frozen_teacher;
}

bool is_state(Region region) {
  return region != Region::gradients && region != Region::batch_statistics &&
         region < Region::frozen_teacher;
}

Variable Variable::own_part() const {
  return {.name = name,
          .type = split.part_type(type),
          .region = region,
          .offset = offset,
          .init = {},
          .kind = kind};
}

const Variable& Variables::declare(const std::string& name, const TensorType& type, Region region,
                                   VariableKind kind, Init init) {
  return declare_if(/*held=*/true, name, type, region, kind, std::move(init));
}

const Variable& Variables::declare(const std::string& name, const TensorType& type, Region region,
                                   Init init) {
  return declare_if(/*held=*/true, name, type, region, std::move(init));
}

const Variable& Variables::declare_if(bool held, const std::string& name, const TensorType& type,
                                      Region region, VariableKind kind, Init init) {
  return add({.name = name,
              .type = type,
              .region = region,
              .offset = held ? bytes(region) : kOnOtherRank + on_other_ranks_.size(),
              .init = std::move(init),
              .kind = kind});
}

const Variable& Variables::declare_if(bool held, const std::string& name, const TensorType& type,
                                      Region region, Init init) {
  require(!holds_layers(region), "{} is part of a network, so it must be declared with a kind",
          name);
  return declare_if(held, name, type, region, VariableKind::other, std::move(init));
}

const Variable& Variables::mirror(const Variable& original, Region region, std::string_view prefix,
                                  Init init) {
  Variable twin = original;
  twin.name.insert(0, prefix);
  twin.region = region;
  twin.init = std::move(init);
  twin.original = &original;
  return add(std::move(twin));
}

const Variable& Variables::add(Variable variable) {
  if (const Variable* known = find(variable.name)) {
    require(known->type == variable.type && known->region == variable.region,
            "{} is declared as both {} and {}", known->name, to_string(known->type),
            to_string(variable.type));
    require(known->kind == variable.kind, "{} is declared with two kinds", known->name);
    return *known;
  }
  if (!is_held(variable))
    return *global_.emplace_back(&on_other_ranks_.emplace_back(std::move(variable)));
  size_t& end = bytes_.at(static_cast<size_t>(variable.region));
  end = std::max(end, variable.end());
  return *global_.emplace_back(&held_.emplace_back(std::move(variable)));
}

void Variables::split(const std::map<const Variable*, Split>& splits) {
  for (auto* list : {&held_, &on_other_ranks_}) {
    for (Variable& variable : *list) {
      const auto found = splits.find(variable.original != nullptr ? variable.original : &variable);
      if (found != splits.end()) variable.split = found->second;
    }
  }
  bytes_ = {};
  const auto move = [&](Variable& variable, size_t offset) {
    variable.offset = offset;
    size_t& end = bytes_.at(static_cast<size_t>(variable.region));
    end = std::max(end, variable.end());
  };
  for (const bool is_split : {false, true}) {
    for (Variable& variable : held_) {
      if (static_cast<bool>(variable.split) != is_split) continue;
      if (variable.original != nullptr) {
        move(variable, variable.original->offset);
      } else {
        move(variable, holds_layers(variable.region) ? bytes(variable.region) : variable.offset);
      }
    }
  }
}

const Variable* Variables::find(std::string_view name) const {
  const auto found = std::ranges::find(global_, name, &Variable::name);
  return found == global_.end() ? nullptr : *found;
}

std::vector<const Variable*> Variables::global(Region region) const {
  std::vector<const Variable*> found = global_;
  std::erase_if(found, [=](const Variable* variable) { return variable->region != region; });
  return found;
}

std::vector<const Variable*> Variables::in(Region region) const {
  std::vector<const Variable*> found = global(region);
  std::erase_if(found, [](const Variable* variable) { return !is_held(*variable); });
  std::ranges::stable_sort(found, {}, &Variable::offset);
  return found;
}

size_t Variables::unsplit_bytes(Region region) const {
  for (const Variable* variable : in(region)) {
    if (variable->split) return variable->offset;
  }
  return bytes(region);
}

ByteRange Variables::allocated(Region region) const {
  return shards_.at(static_cast<size_t>(region))
      .value_or(ByteRange{.end = host_of(region) == region ? bytes(region) : 0});
}

ByteRange Variables::held_range(const Variable& variable) const {
  if (!is_held(variable)) return {};
  const size_t size = variable.type.bytes() / variable.split.parts;
  const std::optional<ByteRange>& shard = shards_.at(static_cast<size_t>(variable.region));
  if (!shard) return {.end = size};
  const auto within = [&](size_t offset) {
    return std::clamp(offset, variable.offset, variable.offset + size) - variable.offset;
  };
  return {.first = within(shard->first), .end = within(shard->end)};
}

size_t Variables::total_bytes() const {
  size_t total = 0;
  for (size_t i = 0; i < kRegionCount; ++i) total += allocated(static_cast<Region>(i)).size();
  return total;
}

Variable Variables::flat(Region region, Region extent, DType dtype) const {
  require(bytes(extent) <= bytes(region), "a flat view reaches past the end of its region");
  const auto count = static_cast<int64_t>(bytes(extent) / size_of(dtype));
  return {.name = "", .type = {dtype, {count}}, .region = region, .init = {}};
}

std::vector<double> initial_values(const Variable& variable, uint64_t seed) {
  const Init& init = variable.init;
  require(init.kind != Init::copy, "{} starts as a copy", variable.name);
  std::vector<double> values(variable.type.elements(), init.value);
  Random random = Random(seed).at("init").at(variable.name);
  if (init.kind == Init::given) {
    require(init.values.size() == values.size(), "{} is given {} numbers", variable.name,
            init.values.size());
    values = init.values;
  } else if (init.kind == Init::normal) {
    random.fill_normal(values, init.value);
  } else if (init.kind == Init::uniform) {
    for (double& value : values) value = random.uniform(-init.value, init.value);
  } else if (init.kind == Init::unit_rows) {
    random.fill_normal(values, 1);
    const size_t columns = variable.type.columns();
    for (size_t start = 0; start < values.size(); start += columns) {
      const auto row = std::span(values).subspan(start, columns);
      const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
      for (double& value : row) value /= norm;
    }
  }
  for (double& value : values) value = static_cast<float>(value);
  return values;
}

}  // namespace passl
