#include "backends/cuda/cudnn/attention_graph.h"

#include <vector>

#include <fmt/core.h>

namespace passl::cuda {
namespace {

TensorLayout::Sizes dense_strides(const TensorLayout::Sizes& sizes) {
  return {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1};
}

TensorLayout swap_last_axes(TensorLayout tensor) {
  std::swap(tensor.sizes[2], tensor.sizes[3]);
  std::swap(tensor.strides[2], tensor.strides[3]);
  return tensor;
}

/// Collects the operations of a graph. Each computes in fp32, and its result stays within the
/// kernel unless it is given a tensor to go `into`. Tensors are [images, heads, rows, columns].
class FusedGraph {
 public:
  using Into = std::optional<TensorLayout>;

  TensorLayout product(const TensorLayout& a, const TensorLayout& b, const Into& into = {}) {
    const TensorLayout c = into.value_or(inner({a.sizes[0], a.sizes[1], a.sizes[2], b.sizes[3]}));
    add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
             in_fp32(CUDNN_BACKEND_MATMUL_DESCRIPTOR, CUDNN_ATTR_MATMUL_COMP_TYPE).finalize())
        .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, describe(a))
        .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, describe(b))
        .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, describe(c))
        .finalize();
    return c;
  }

  /// `b` is the second operand, if the mode has one. It is repeated to fit `x`.
  TensorLayout apply(cudnnPointwiseMode_t mode, const TensorLayout& x, const Into& b = {},
                     const Into& into = {}) {
    const TensorLayout y = into.value_or(inner(x.sizes));
    Descriptor& operation = add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    if (b) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, describe(*b));
    operation
        .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
             in_fp32(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_ATTR_POINTWISE_MATH_PREC)
                 .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode)
                 .finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, describe(x))
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, describe(y))
        .finalize();
    return y;
  }

  TensorLayout reduce_rows(cudnnReduceTensorOp_t mode, const TensorLayout& x) {
    const TensorLayout y = inner({x.sizes[0], x.sizes[1], x.sizes[2], 1});
    add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
             in_fp32(CUDNN_BACKEND_REDUCTION_DESCRIPTOR, CUDNN_ATTR_REDUCTION_COMP_TYPE)
                 .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &mode)
                 .finalize())
        .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, describe(x))
        .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, describe(y))
        .finalize();
    return y;
  }

  /// cuDNN's reshape is a view of the same memory, with other strides.
  TensorLayout transposed(const TensorLayout& x, DType dtype) {
    TensorLayout y = inner(swap_last_axes(x).sizes, dtype);
    y.strides = swap_last_axes(x).strides;
    add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, describe(x))
        .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, describe(y))
        .finalize();
    return y;
  }

  TensorLayout inner(const TensorLayout::Sizes& sizes, DType dtype = DType::f32) {
    return {.id = next_id_++,
            .dtype = dtype,
            .sizes = sizes,
            .strides = dense_strides(sizes),
            .place = TensorLayout::within_kernel};
  }

  std::span<const Descriptor> operations() const { return operations_; }

 private:
  Descriptor& add(cudnnBackendDescriptorType_t type) { return operations_.emplace_back(type); }

  static Descriptor in_fp32(cudnnBackendDescriptorType_t type, Descriptor::Name name) {
    constexpr cudnnDataType_t kType = CUDNN_DATA_FLOAT;
    return Descriptor(type).set(name, CUDNN_TYPE_DATA_TYPE, &kType);
  }

  std::vector<Descriptor> operations_;
  int64_t next_id_ = 100;
};

/// Returns the layout of one of the tensors that a plan is given.
TensorLayout layout_of(const AttentionProblem& problem, AttentionProblem::Id id) {
  using enum AttentionProblem::Id;
  const op::AttentionSizes& sizes = problem.sizes;
  TensorLayout tensor{
      .id = id, .dtype = DType::f32, .sizes = {1, 1, 1, 1}, .strides = {1, 1, 1, 1}};
  if (id == scale || id == one) {
    tensor.place = TensorLayout::host_scalar;
  } else if (id == log_sums || id == expected) {
    tensor.sizes = {sizes.images, sizes.heads, sizes.tokens, 1};
    tensor.strides = dense_strides(tensor.sizes);
  } else {
    const int64_t token = (id == y || id == dy ? 1 : 3) * sizes.channels();
    tensor.dtype = problem.dtype;
    tensor.sizes = {sizes.images, sizes.heads, sizes.tokens, sizes.head_width};
    tensor.strides = {sizes.tokens * token, sizes.head_width, token, 1};
  }
  return tensor;
}

void add_forward(FusedGraph& graph, const AttentionProblem& problem) {
  using enum AttentionProblem::Id;
  const auto given = [&](AttentionProblem::Id id) { return layout_of(problem, id); };
  const TensorLayout scores = graph.apply(
      CUDNN_POINTWISE_MUL, graph.product(given(q), swap_last_axes(given(k))), given(scale));
  const TensorLayout largest = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  const TensorLayout powers =
      graph.apply(CUDNN_POINTWISE_EXP, graph.apply(CUDNN_POINTWISE_SUB, scores, largest));
  const TensorLayout totals = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);

  graph.apply(CUDNN_POINTWISE_ADD, largest, graph.apply(CUDNN_POINTWISE_LOG, totals),
              given(log_sums));
  const TensorLayout weights =
      graph.apply(CUDNN_POINTWISE_DIV, powers, totals, graph.inner(powers.sizes, problem.dtype));
  graph.product(weights, given(v), given(y));
}

void add_backward(FusedGraph& graph, const AttentionProblem& problem) {
  using enum AttentionProblem::Id;
  const auto given = [&](AttentionProblem::Id id) { return layout_of(problem, id); };
  // The factor of one stands where cuDNN's pattern has that of dropout.
  const TensorLayout dots = graph.reduce_rows(
      CUDNN_REDUCE_TENSOR_ADD, graph.apply(CUDNN_POINTWISE_MUL, given(dy), given(y)));
  graph.apply(CUDNN_POINTWISE_MUL, dots, given(one), given(expected));

  const TensorLayout keys = swap_last_axes(given(k));
  const TensorLayout scores =
      graph.apply(CUDNN_POINTWISE_MUL, graph.product(given(q), keys), given(scale));
  const TensorLayout weights =
      graph.apply(CUDNN_POINTWISE_EXP, graph.apply(CUDNN_POINTWISE_SUB, scores, given(log_sums)));
  graph.product(graph.transposed(weights, problem.dtype), given(dy), given(dv));

  const TensorLayout dweights = graph.product(given(dy), swap_last_axes(given(v)));
  const TensorLayout centred = graph.apply(CUDNN_POINTWISE_SUB, dweights, given(expected));
  const TensorLayout dscores = graph.apply(
      CUDNN_POINTWISE_MUL, graph.apply(CUDNN_POINTWISE_MUL, centred, weights), given(scale));
  graph.product(graph.transposed(dscores, problem.dtype), given(q), given(dk));
  graph.product(dscores, graph.transposed(keys, problem.dtype), given(dq));
}

}  // namespace

std::string to_string(const AttentionProblem& problem) {
  const op::AttentionSizes& sizes = problem.sizes;
  return fmt::format(
      "the {} pass of attention over {}",
      problem.kind == AttentionProblem::forward ? "forward" : "backward",
      to_string(
          TensorType{problem.dtype, {sizes.images, sizes.tokens, sizes.heads, sizes.head_width}}));
}

Descriptor graph_of(const AttentionProblem& problem, cudnnHandle_t handle) {
  FusedGraph graph;
  problem.kind == AttentionProblem::backward ? add_backward(graph, problem)
                                             : add_forward(graph, problem);
  return graph_of(graph.operations(), handle);
}

}  // namespace passl::cuda
