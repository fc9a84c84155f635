// Convolutions and matrix products through oneDNN. This is the only file that includes oneDNN, and
// it supports versions 2 and 3.

#include <utility>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

#include "backends/backends.h"
#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/graph/extents.h"
#include "core/operations/matrices.h"

namespace passl::cpu {
namespace {

static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP,
              "oneDNN must be its OpenMP build, to share our threads. See docs/installing.md.");

using Desc = dnnl::memory::desc;
using Layout = dnnl::memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine instance(dnnl::engine::kind::cpu, 0);
  return instance;
}

/// oneDNN lists sizes as NCHW, and weights as OIHW, whatever their layout in memory.
Desc describe(const TensorType& type, DType dtype, Layout layout) {
  const Extents sizes(type);
  using Type = dnnl::memory::data_type;
  return {{sizes.count, sizes.channels, sizes.height, sizes.width},
          dtype == DType::bf16 ? Type::bf16 : Type::f32,
          layout};
}

/// Makes oneDNN take its scratch memory from us, so that it lies in the arena.
dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attr;
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attr;
}

/// Version 3 takes an operation's arguments directly; version 2 wants them wrapped first.
template <class Primitive, class... Hint>
auto descriptor_maker(const Hint&... hint) {
  return [&](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), arguments..., hint..., attributes());
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes(),
                                              engine(), hint...);
#endif
  };
}

/// A primitive with its argument list built once, so that a launch only swaps addresses.
class Call {
 public:
  struct Operand {
    int role;
    Desc desc;
  };

  Call(const dnnl::primitive_desc_base& descriptor, const std::vector<Operand>& operands)
      : primitive_(descriptor.get()), scratch_bytes_(descriptor.scratchpad_desc().get_size()) {
    for (const Operand& operand : operands) add(operand);
    if (scratch_bytes_ > 0) add({DNNL_ARG_SCRATCHPAD, descriptor.scratchpad_desc()});
  }

  size_t scratch_bytes() const { return scratch_bytes_; }

  /// Runs the primitive. It takes one address for each operand, followed by that of the scratch
  /// memory.
  void operator()(std::initializer_list<std::byte*> addresses) const {
    for (size_t i = 0; i < memories_.size(); ++i)
      memories_[i].set_data_handle(addresses.begin()[i]);
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(arguments_.size()),
                               arguments_.data()),
        "oneDNN could not run a primitive");
  }

 private:
  void add(const Operand& operand) {
    memories_.emplace_back(operand.desc, engine(), nullptr);
    arguments_.push_back({operand.role, memories_.back().get()});
  }

  dnnl::primitive primitive_;
  dnnl::stream stream_{engine()};
  size_t scratch_bytes_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

Call reorder(const Desc& from, const Desc& to) {
  return {dnnl::reorder::primitive_desc(engine(), from, engine(), to, attributes()),
          {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
}

/// Returns the convolution's primitive, whose operands are in the order (image, image, weight), and
/// the layout that it wants the weights in.
std::pair<Call, Desc> make_convolution(const Convolution& problem) {
  const DType dtype = problem.x.dtype;
  const Desc x = describe(problem.x, dtype, Layout::nhwc);
  const Desc y = describe(problem.y, dtype, Layout::nhwc);
  const Desc weight = describe(problem.weight, dtype, Layout::any);
  const dnnl::memory::dims stride(2, problem.conv.stride);
  const dnnl::memory::dims padding(2, problem.conv.padding);
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;

  const auto forward = descriptor_maker<dnnl::convolution_forward>()(
      dnnl::prop_kind::forward_training, kDirect, x, weight, y, stride, padding, padding);
  if (problem.direction == Direction::forward) {
    const Desc packed = forward.weights_desc();
    return {{forward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}, {DNNL_ARG_WEIGHTS, packed}}}, packed};
  }
  if (problem.direction == Direction::input_gradient) {
    const auto backward = descriptor_maker<dnnl::convolution_backward_data>(forward)(
        kDirect, x, weight, y, stride, padding, padding);
    const Desc packed = backward.weights_desc();
    return {
        {backward, {{DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_DIFF_SRC, x}, {DNNL_ARG_WEIGHTS, packed}}},
        packed};
  }
  const auto backward = descriptor_maker<dnnl::convolution_backward_weights>(forward)(
      kDirect, x, describe(problem.weight, DType::f32, Layout::any), y, stride, padding, padding);
  const Desc packed = backward.diff_weights_desc();
  return {{backward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_DIFF_WEIGHTS, packed}}},
          packed};
}

Isa detect_isa() {
#ifdef __x86_64__
  const auto has = [found = static_cast<unsigned>(dnnl_get_effective_cpu_isa())](unsigned wanted) {
    return (found & wanted) == wanted;
  };
  if (has(dnnl_cpu_isa_avx512_core_amx)) return Isa::amx;
  if (has(dnnl_cpu_isa_avx512_core_bf16)) return Isa::avx512_bf16;
  if (has(dnnl_cpu_isa_avx512_core)) return Isa::avx512;
  if (has(dnnl_cpu_isa_avx2) && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::baseline;
}

}  // namespace

Isa isa() {
  static const Isa found = detect_isa();
  return found;
}

bool is_unsafe_in_onednn(const Convolution& problem) {
  if (problem.direction != Direction::weight_gradient || problem.conv.stride == 1) return false;
  // With fewer input channels than a vector has lanes, the threads of oneDNN's 1x1 kernel overwrite
  // each other's copies of x. The result is wrong, and differs from run to run.
  if (Extents(problem.weight).pixels() == 1 && problem.x.columns() < 16) return true;
  // On an image narrower than the stride, the bf16 kernels read padding that they never wrote.
  return Extents(problem.x).width < problem.conv.stride;
}

// Weights stay OHWI in fp32 between launches. Each launch repacks them (and rounds them, for bf16)
// in its workspace, since every direction wants another layout.
Kernel onednn_convolution(const Convolution& problem) {
  const auto made = make_convolution(problem);
  const Call& convolve = made.first;
  const Desc& packed = made.second;
  const Desc plain = describe(problem.weight, DType::f32, Layout::ohwi);
  const bool finds_weight = problem.direction == Direction::weight_gradient;
  const Call repack = finds_weight ? reorder(packed, plain) : reorder(plain, packed);
  const size_t packed_bytes = aligned(packed.get_size());

  return {[=](const Arguments& args) {
            std::byte* const weights = args.workspace;
            std::byte* const scratch = args.workspace + packed_bytes;
            if (finds_weight) {
              convolve({args.inputs[0], args.inputs[1], weights, scratch});
              repack({weights, args.outputs[0], scratch});
            } else {
              repack({args.inputs[1], weights, scratch});
              convolve({args.inputs[0], args.outputs[0], weights, scratch});
            }
          },
          packed_bytes + std::max(convolve.scratch_bytes(), repack.scratch_bytes())};
}

Kernel prepare(const op::MatMul& op, const Operation& operation) {
  return {[op, sizes = op::MatMulSizes(op, operation)](const Arguments& args) {
    const auto [count, rows, columns, depth] = sizes;
    for (int64_t i = 0; i < count; ++i) {
      dnnl::error::wrap_c_api(
          dnnl_sgemm(op.transpose_a ? 'T' : 'N', op.transpose_b ? 'T' : 'N', rows, columns, depth,
                     1, args.in<float>(0) + i * rows * depth, op.transpose_a ? rows : depth,
                     args.in<float>(1) + i * depth * columns, op.transpose_b ? depth : columns, 0,
                     args.out<float>() + i * rows * columns, columns),
          "oneDNN could not multiply matrices");
    }
  }};
}

}  // namespace passl::cpu

std::string passl::cpu_library_version() {
  const dnnl_version_t* version = dnnl_version();
  return fmt::format("oneDNN {}.{}.{}", version->major, version->minor, version->patch);
}
