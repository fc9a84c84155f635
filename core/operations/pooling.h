#pragma once

// Max pooling, global average pooling, and their gradients.

#include <cstdint>

#include "core/operations/operation.h"

namespace passl::op {

/// x[N, H, W, C] -> y[N, P, Q, C], winner[N, P, Q, C]. `winner` is a byte that gives the position
/// of the first maximum within its window, in row-major order.
struct MaxPool {
  int64_t size = 3;
  int64_t stride = 2;
  int64_t padding = 1;

  static constexpr std::string_view kName = "MaxPool";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// dy[N, P, Q, C], winner[N, P, Q, C] -> dx[N, H, W, C]
struct MaxPoolGrad {
  MaxPool pool;

  static constexpr std::string_view kName = "MaxPoolGrad";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// x[N, H, W, C] -> y[N, C], in the master type.
struct AveragePool {
  static constexpr std::string_view kName = "AveragePool";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// dy[N, C] -> dx[N, H, W, C]
struct AveragePoolGrad {
  static constexpr std::string_view kName = "AveragePoolGrad";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

}  // namespace passl::op
