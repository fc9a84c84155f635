#pragma once

// The matrix products behind linear layers and most convolutions. They pack both operands, a slab
// of their depth at a time, for the fastest Arithmetic that the processor has.

#include "backends/cpu/product/epilogue.h"
#include "backends/cpu/product/packing.h"
#include "backends/cpu/product/tasks.h"
#include "backends/cpu/product/windows.h"

namespace passl::cpu {

/// Multiplies the rows of x by a weight in fp32, which is rounded to the type of x. The order of
/// its sums depends only on the weight's shape, so neither the batch nor the number of threads
/// changes a bit.
class WeightProduct {
 public:
  /// The weight is [products, depth] in a forward pass, and [depth, products] in an input gradient.
  enum class Layout : uint8_t { products_first, depth_first };

  WeightProduct(const Windows& x, ProductOrder order, Layout layout);

  size_t workspace_bytes() const;
  void operator()(std::byte* x, const float* weight, const Epilogue& epilogue,
                  std::byte* workspace) const;

 private:
  int64_t terms_in(int64_t slab) const;
  /// Returns one slab of the packed weight, from a strip on.
  Panels strip_of(float* packed, int64_t slab, int64_t strip) const;
  template <Arithmetic A, int N>
  void pack_strip(const float* weight, int64_t slab, int64_t strip, float* packed) const;
  template <Arithmetic A, int N>
  void run_task(int64_t task, std::byte* x, float* packed, const Epilogue& epilogue,
                float* scratch) const;

  Windows x_;
  ProductOrder order_;
  Layout layout_;
  Arithmetic arithmetic_;
  int64_t slabs_;
  int64_t slab_terms_;
  ProductTasks tasks_;
  Workers workers_;
};

/// Makes a kernel that takes x and dy, and gives transpose(dy) x in fp32.
Kernel weight_gradient_product(const Windows& x, const Windows& dy);

}  // namespace passl::cpu
