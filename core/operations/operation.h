#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/graph/tensor_type.h"

/// Everything a back end must be able to run. Each comment reads `inputs -> outputs`; operands in
/// brackets may be absent but keep their place. backends/reference defines the arithmetic.
namespace passl::op {

/// x -> (x - mean) / deviation, by channel. x is in the master type, or is bytes that stand for x /
/// 255.
struct Standardize {
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// x, weight -> y: cross-correlation without bias. Weights arrive in the master type and are
/// rounded to x's. Matrices count as 1x1 images, which makes this a linear layer too.
struct Conv {
  int64_t stride = 1;
  int64_t padding = 0;
};

/// dy, weight -> dx
struct ConvInputGrad {
  Conv conv;
};

/// x, dy -> dweight, in the master type.
struct ConvWeightGrad {
  Conv conv;
};

constexpr double kNormEpsilon = 1e-5;

/// y = relu(normalised(x) * scale + shift + residual), with statistics from each group of images.
/// `moments` is [groups, 2, channels]: each group's mean and biased variance. `mean` and `variance`
/// average the groups' means and unbiased variances. `y` may be absent.
struct BatchNorm {
  enum Input : uint8_t { x, scale, shift, residual /* optional */ };
  enum Output : uint8_t { y, moments, mean, variance };
  int64_t groups = 1;
  bool relu = false;
};

/// The incoming gradient is dy + more_dy, which saves a pass wherever a residual branch forks.
/// `y` and `dresidual` are present only if the forward pass had a residual; without one, the ReLU's
/// mask follows from x.
///
/// Where a group spans ranks, it runs in two stages with a MergeGroups between them. `measure`
/// gives, in the place of dx, each group's `averages` [groups, 2, channels]: of the gradient before
/// the ReLU, and of that times the normalised x. `apply` takes those, has no residual, and gives
/// only dx.
struct BatchNormGrad {
  enum Input : uint8_t { x, scale, shift, moments, y, dy, more_dy /* optional */, averages };
  enum Output : uint8_t { dx, dscale, dshift, dresidual };
  enum Stage : uint8_t { whole, measure, apply };
  BatchNorm norm;
  Stage stage = whole;
};

/// pairs[pieces, 2, channels] -> pair[1, 2, channels], first[channels], second[channels]: the
/// weighted mean of the pairs, whole and by halves. If they are means and variances, the spread of
/// the means is added to the variance.
struct MergeGroups {
  std::vector<double> weights;
  bool are_moments = false;
};

/// BatchNorm with given statistics: for inference, or to make a forward pass's y again. With
/// `groups`, `mean` is BatchNorm's `moments`, and `variance` is absent.
struct FrozenNorm {
  enum Input : uint8_t { x, scale, shift, residual /* optional */, mean, variance };
  bool relu = false;
  int64_t groups = 0;
};

/// x -> y, winner. `winner` is the place of the first maximum in its window, in row-major order.
struct MaxPool {
  int64_t size = 3;
  int64_t stride = 2;
  int64_t padding = 1;
};

/// dy, winner -> dx
struct MaxPoolGrad {
  MaxPool pool;
};

/// x[N, H, W, C] -> y[N, C], in the master type.
struct AveragePool {};

/// dy -> dx
struct AveragePoolGrad {};

/// x -> y, in the output's type and shape.
struct Cast {
  bool stops_gradient = false;
};

/// x -> y, element by element.
struct Unary {
  enum Function : uint8_t {
    affine,      // a * x + b
    power,       // x^a
    exp,         // e^x
    softplus,    // log(1 + e^x)
    sigmoid,     // 1 / (1 + e^-x)
    at_least,    // max(x, a), keeping NaN
    above,       // 1 where x > a, else 0
    normal_cdf,  // the standard normal distribution's integral up to x
    is_finite,   // 1 or 0
  };
  Function function = affine;
  double a = 0;
  double b = 0;
};

/// a, b -> y, element by element. An operand with one row or one column is repeated to fit.
struct Binary {
  enum Function : uint8_t { add, subtract, multiply };
  Function function = add;
};

/// x -> y. Reduces whichever of x's rows and columns y has only one of.
struct Reduce {
  enum Function : uint8_t { sum, sum_of_squares, maximum, log_sum_exp };
  Function function = sum;
};

/// x -> y. Repeats x's one row, one column or one element.
struct Broadcast {};

/// a, b -> a b, with either matrix transposed first. If it is `batched`, all three tensors hold one
/// matrix for each item of their first dimension.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  bool batched = false;
};

/// x -> y. Moves image i into group i mod `groups`, keeping the order within a group, or back.
struct Regroup {
  int64_t groups = 1;
  bool inverse = false;
};

/// x -> y. Row i of y is row `rows[i]` of x, where a row is an item of the first dimension.
struct GatherRows {
  std::vector<int64_t> rows;
};

/// x, first -> y. Copies a run of rows from the larger tensor, or into it, starting at the row that
/// the scalar `first` names. The other rows of a larger y stay as they are.
struct MoveRows {
  enum Way : uint8_t { read, write };
  Way way = read;
};

/// x, columns -> y. A copy of x with `value` in column `columns[i]` of each row i.
struct Mask {
  double value = 0;
};

/// x, settings -> y, both RGB bytes. Each image has a row of `settings`, of which this reads a
/// stretch from `column`. Values are rounded to bytes once, at the end.
struct ColorAugment {
  enum Kind : uint8_t {
    colors,  // kEdits pairs of an Edit and its amount, applied in order; one at most is a contrast
    blur,    // a Gaussian's deviation and radius; borders are reflected, and radius 0 copies
  };
  /// As torchvision's adjust_* functions. `solarize` inverts the values from its amount up.
  enum Edit : uint8_t { none, brightness, contrast, saturation, hue, solarize };
  static constexpr int64_t kEdits = 4;

  Kind kind = colors;
  int64_t column = 0;

  constexpr int64_t end() const { return column + (kind == colors ? 2 * kEdits : 2); }
};

/// One parameter's stretch of a flat buffer. It begins where the one before ends, and may be empty.
struct Segment {
  /// Makes the segment's own value of the step's.
  struct Share {
    double factor = 1;
    double offset = 0;
  };

  int64_t end;      // a multiple of four
  bool is_adapted;  // by LARS
  Share rate{};
  Share decay{};
};

/// gradient, weights -> products[segments, 3]: each segment's g.g, g.w and w.w.
struct SegmentProducts {
  std::vector<Segment> segments;
};

/// x -> y, among all ranks. It is run by a Communicator, not by a back end. Its output may be its
/// input, or its own rank's part of that, and the other way round.
struct Collective {
  enum Kind : uint8_t {
    all_reduce,      // sums; `counts` is the one length
    all_gather,      // `counts` is each rank's part of y
    reduce_scatter,  // sums; `counts` is each rank's part of x
    all_to_all,      // `counts` is what goes to each rank, and `received` what comes from it
    wait,            // has no operands: ends those in the background
  };
  Kind kind = wait;
  std::string purpose{};  // for messages
  std::vector<int64_t> counts{};
  std::vector<int64_t> received{};
  bool in_background = false;  // its operands must then be variables
  bool among_stages = false;   // of one pipeline, and not among the ranks that share out the images
};

// The last four change training state in place, and do nothing where the scalar `commit` is 0.

/// velocity = momentum * velocity + gradient * gradient_scale + weight_decay * weights;
/// weights -= rate * velocity.
struct SgdUpdate {
  enum Input : uint8_t { commit, gradient, gradient_scale, rate };
  enum Output : uint8_t { weights, velocity };
  double momentum = 0;
  double weight_decay = 0;
};

/// SgdUpdate's general form, with a rate and a decay for each segment. g is the scaled gradient,
/// and d = g + decay * weights. LARS multiplies an adapted segment's d by a ratio, unless either
/// side of that is 0.
struct SegmentUpdate {
  enum Input : uint8_t {
    commit,
    gradient,
    gradient_scale,
    rate,
    decay,
    products,          // for LARS: from SegmentProducts
    first_correction,  // for AdamW: 1 / (1 - momentum^steps)
    second_correction,
  };
  enum Output : uint8_t { weights, velocity, second_moment /* for AdamW */ };
  enum Rule : uint8_t {
    sgd,
    lars,           // the ratio is trust * |weights| / |d|
    original_lars,  // trust * |weights| / (|g| + decay * |weights| + epsilon); the velocity holds
                    // the rate
    adamw,          // as in PyTorch
  };
  Rule rule = sgd;
  double momentum = 0;
  bool nesterov = false;
  double trust = 0;
  double second_momentum = 0;
  double epsilon = 0;
  std::vector<Segment> segments{};
};

/// average += (source - average) * weight.
struct MovingAverage {
  enum Input : uint8_t { commit, source, weight };
  enum Output : uint8_t { average };
};

/// Writes `rows` into the ring `queue` at `position`, and advances the position.
struct Enqueue {
  enum Input : uint8_t { commit, rows };
  enum Output : uint8_t { queue, position };
};

}  // namespace passl::op

namespace passl {

using Op =
    std::variant<op::Standardize, op::Conv, op::ConvInputGrad, op::ConvWeightGrad, op::BatchNorm,
                 op::BatchNormGrad, op::FrozenNorm, op::MaxPool, op::MaxPoolGrad, op::AveragePool,
                 op::AveragePoolGrad, op::Cast, op::Unary, op::Binary, op::Reduce, op::Broadcast,
                 op::MatMul, op::Regroup, op::SgdUpdate, op::MovingAverage, op::Enqueue,
                 op::MergeGroups, op::GatherRows, op::MoveRows, op::Mask, op::SegmentProducts,
                 op::SegmentUpdate, op::ColorAugment, op::Collective>;

/// All but Collective.
constexpr size_t kBackendOperations = std::variant_size_v<Op> - 1;

std::string_view name_of(const Op& op);
/// For instance "the all-reduce of gradients".
std::string to_string(const op::Collective& collective);
/// What one rank sends, if sums and gathers go round a ring.
int64_t elements_sent(const op::Collective& collective, int rank, int ranks);

/// The inputs whose memory `output` may take over if nothing reads them later and their types are
/// equal. Kernels must give the same result either way.
std::vector<size_t> overwritable_inputs(const Op& op, size_t output);

/// All that a back end needs to prepare a kernel.
struct Operation {
  Op op;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
};

/// The sizes of an NHWC tensor (or of an OHWI one), with a matrix as a batch of 1x1 images.
struct Extents {
  explicit Extents(const TensorType& type);

  constexpr int64_t pixels() const { return height * width; }
  constexpr int64_t index(int64_t image, int64_t row, int64_t column, int64_t channel = 0) const {
    return ((image * height + row) * width + column) * channels + channel;
  }

  int64_t count;
  int64_t height;
  int64_t width;
  int64_t channels;
};

/// An op::MatMul as `count` products of [rows, depth] by [depth, columns].
struct Products {
  Products(const op::MatMul& op, const Operation& operation);

  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// A batch as runs of consecutive images. If they cannot be equal, the first ones have one more.
struct Groups {
  int64_t images;
  int64_t count;

  constexpr int64_t begin(int64_t group) const {
    return group * (images / count) + std::min(group, images % count);
  }
  constexpr int64_t size(int64_t group) const { return begin(group + 1) - begin(group); }
  /// Where op::Regroup puts an image.
  constexpr int64_t regrouped(int64_t image) const { return begin(image % count) + image / count; }
};

}  // namespace passl
