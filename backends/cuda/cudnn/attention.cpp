#include "backends/cuda/cudnn/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cuda/kernels/heads.h"

namespace passl::cuda {
namespace {

/// The backward pass keeps the gradient of all scores, so a batch whose scores would take more than
/// this goes in chunks of images.
constexpr size_t kMostScoreBytes = size_t{512} << 20U;
/// Chunks of a multiple of this many images keep the log-sums aligned to 16 bytes.
constexpr int64_t kChunkImages = 4;

/// A plan is compiled at run time, which is not worth it for heads narrower than any model's.
bool suits_fusion(const op::AttentionSizes& sizes, DType dtype) {
  return dtype != DType::f32 && sizes.tokens > 1 && sizes.head_width % 16 == 0 &&
         sizes.head_width >= 32 && sizes.head_width <= 128;
}

/// The operands of a plan. Those that its kind lacks are null.
struct AttentionOperands {
  const std::byte* qkv;
  const std::byte* y;
  const std::byte* log_sums;
  const std::byte* dy = nullptr;
  const std::byte* dqkv = nullptr;
  const std::byte* expected = nullptr;
};

void run_attention(const Plan& plan, const AttentionProblem& problem, const AttentionOperands& at,
                   void* workspace) {
  const size_t part = problem.sizes.channels() * size_of(problem.dtype);
  const size_t gradient_part = at.dqkv != nullptr ? part : 0;
  const float scale = 1 / std::sqrt(static_cast<float>(problem.sizes.head_width));
  const float one = 1;
  const auto addresses = std::to_array<const void*>(
      {at.qkv, at.qkv + part, at.qkv + 2 * part, at.y, &scale, at.log_sums, at.dy, at.dqkv,
       at.dqkv + gradient_part, at.dqkv + 2 * gradient_part, at.expected, &one});
  std::array<int64_t, addresses.size()> ids{};
  std::iota(ids.begin(), ids.end(), int64_t{AttentionProblem::q});
  plan.execute(std::span(ids).first(problem.last_id()),
               std::span(addresses).first(problem.last_id()), workspace);
}

/// Gives a kernel a rotated copy of qkv, and turns the gradient that it makes back.
Kernel with_rotations(const Kernel& inner, const op::AttentionSizes& sizes,
                      const Operation& operation, const Device& device) {
  if (sizes.rotated == 0) return inner;
  using Slot = op::AttentionGrad;
  const TensorType& qkv = operation.inputs[Slot::qkv];
  const size_t bytes = aligned(qkv.bytes());
  return {[=, dtype = qkv.dtype, is_gradient = operation.op.is<Slot>()](const Arguments& args) {
            const Rotation rotation{.sizes = sizes,
                                    .dtype = dtype,
                                    .cosines = args.in<float>(Slot::cosines),
                                    .sines = args.in<float>(Slot::sines)};
            rotate_heads(rotation, 1, args.inputs[Slot::qkv], args.workspace, device);
            std::array<std::byte*, Slot::dy + 1> inputs{};
            std::ranges::copy(args.inputs, inputs.begin());
            inputs[Slot::qkv] = args.workspace;
            inner.launch({inputs, args.outputs, args.workspace + bytes});
            if (is_gradient) rotate_heads(rotation, -1, args.outputs[0], args.outputs[0], device);
          },
          bytes + inner.workspace_bytes};
}

}  // namespace

AttentionPlanner::~AttentionPlanner() {
  const DeviceGuard guard(device_.index);  // a plan has a compiled kernel to unload
  plans_.clear();
}

const Plan* AttentionPlanner::plan(const AttentionProblem& problem) {
  if (!suits_fusion(problem.sizes, problem.dtype)) return nullptr;
  const auto [entry, is_new] = plans_.try_emplace(to_string(problem));
  std::optional<Plan>& found = entry->second;
  // cuDNN declines by failing: on a GPU before Ampere, for example, or without its compiler.
  const auto unless_declined = [](const auto& attempt) {
    try {
      attempt();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    }
  };
  std::vector<Engine> engines;
  if (is_new)
    unless_declined(
        [&] { engines = suitable_engines(graph_of(problem, handle_), problem.dtype, settings_); });
  for (const Engine& engine : engines) {
    unless_declined([&] { found.emplace(handle_, engine); });
    if (found) break;
  }
  return found ? &*found : nullptr;
}

Kernel AttentionPlanner::prepare(const op::Attention& op, const Operation& operation) {
  const op::AttentionSizes sizes(op, operation);
  const DType dtype = operation.outputs[0].dtype;
  const std::optional<Kernel> fused = fused_attention(sizes, dtype);
  return with_rotations(fused ? *fused : unfused_attention(sizes, dtype, device_, blas_), sizes,
                        operation, device_);
}

Kernel AttentionPlanner::prepare(const op::AttentionGrad& op, const Operation& operation) {
  const op::AttentionSizes sizes(op.attention, operation);
  const DType dtype = operation.outputs[0].dtype;
  const std::optional<Kernel> fused = fused_gradient(sizes, dtype);
  return with_rotations(fused ? *fused : unfused_attention_gradient(sizes, dtype, device_, blas_),
                        sizes, operation, device_);
}

std::optional<Kernel> AttentionPlanner::fused_attention(const op::AttentionSizes& sizes,
                                                        DType dtype) {
  const AttentionProblem problem{.kind = AttentionProblem::forward, .dtype = dtype, .sizes = sizes};
  const Plan* const fused = plan(problem);
  if (fused == nullptr) return std::nullopt;
  // The plan always writes the log-sums. If nothing needs them, they go to the workspace.
  const size_t sum_bytes = aligned(sizes.images * sizes.heads * sizes.tokens * sizeof(float));
  return Kernel{[=](const Arguments& args) {
                  using Slot = op::Attention;
                  std::byte* const log_sums = args.outputs[Slot::log_sums];
                  run_attention(*fused, problem,
                                {.qkv = args.inputs[Slot::qkv],
                                 .y = args.outputs[Slot::y],
                                 .log_sums = log_sums != nullptr ? log_sums : args.workspace},
                                args.workspace + sum_bytes);
                },
                sum_bytes + fused->workspace_bytes()};
}

std::optional<Kernel> AttentionPlanner::fused_gradient(const op::AttentionSizes& sizes,
                                                       DType dtype) {
  const int64_t side = ceil_div<int64_t>(sizes.tokens, 128) * 128;
  const auto most = static_cast<int64_t>(std::min(kMostScoreBytes, settings_.workspace_limit) /
                                         (sizes.heads * side * side * size_of(dtype)));
  const int64_t chunk = most >= sizes.images ? sizes.images : most / kChunkImages * kChunkImages;
  if (chunk == 0) return std::nullopt;

  std::vector<std::pair<AttentionProblem, const Plan*>> chunks;
  size_t plan_bytes = 0;
  for (int64_t first = 0; first < sizes.images; first += chunk) {
    AttentionProblem problem{.kind = AttentionProblem::backward, .dtype = dtype, .sizes = sizes};
    problem.sizes.images = std::min(chunk, sizes.images - first);
    const Plan* const fused = chunks.emplace_back(problem, plan(problem)).second;
    if (fused == nullptr) return std::nullopt;
    plan_bytes = std::max(plan_bytes, fused->workspace_bytes());
  }
  const size_t sum_bytes = chunk * sizes.heads * sizes.tokens * sizeof(float);
  const size_t y_bytes = chunk * sizes.tokens * sizes.channels() * size_of(dtype);
  return Kernel{[=](const Arguments& args) {
                  using Slot = op::AttentionGrad;
                  for (size_t i = 0; i < chunks.size(); ++i) {
                    run_attention(*chunks[i].second, chunks[i].first,
                                  {.qkv = args.inputs[Slot::qkv] + i * 3 * y_bytes,
                                   .y = args.inputs[Slot::y] + i * y_bytes,
                                   .log_sums = args.inputs[Slot::log_sums] + i * sum_bytes,
                                   .dy = args.inputs[Slot::dy] + i * y_bytes,
                                   .dqkv = args.outputs[0] + i * 3 * y_bytes,
                                   .expected = args.workspace},
                                  args.workspace + aligned(sum_bytes));
                  }
                },
                aligned(sum_bytes) + plan_bytes};
}

}  // namespace passl::cuda
