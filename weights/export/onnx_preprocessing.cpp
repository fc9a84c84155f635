// The resize is built from elementary operations, so that it matches data/augment/resize.cpp bit
// for bit. ONNX's own Resize rounds some pixels the other way, which moves features by thousandths.

#include "weights/export/onnx_preprocessing.h"

namespace passl {
namespace {

constexpr double kOne = 1 << 22;  // in Pillow's fixed point

/// A value of an ONNX graph, with arithmetic operators. A plain number is converted to the type of
/// the other operand.
struct Term {
  OnnxGraph* onnx;
  OnnxGraph::Value name;
  OnnxGraph::Type type;

  Term like(double number) const {
    return Term{onnx, onnx->constant({DType::f64, {}}, {number}), OnnxGraph::f64}.as(type);
  }
  Term as(OnnxGraph::Type other) const {
    return {onnx, other == type ? name : onnx->cast(name, other), other};
  }
  Term apply(const char* operation, std::vector<OnnxGraph::Value> more = {},
             const std::vector<OnnxGraph::Attribute>& attributes = {}) const {
    more.insert(more.begin(), name);
    return {onnx, onnx->node(operation, more, attributes), type};
  }
  Term with(const char* operation, const Term& other) const {
    return apply(operation, {other.name});
  }
  Term with(const char* operation, double other) const { return with(operation, like(other)); }

  Term operator+(const auto& other) const { return with("Add", other); }
  Term operator-(const auto& other) const { return with("Sub", other); }
  Term operator*(const auto& other) const { return with("Mul", other); }
  Term operator/(const auto& other) const { return with("Div", other); }
  Term at_least(const auto& other) const { return with("Max", other); }
  Term at_most(const auto& other) const { return with("Min", other); }
  /// Returns 1 where this is less than `other`, and 0 elsewhere.
  Term is_below(const auto& other) const {
    return {onnx, onnx->cast(with("Less", other).name, type), type};
  }

  Term side(int64_t axis) const {
    const Term shape{onnx, onnx->node("Shape", {name}), OnnxGraph::i64};
    return shape.with("Gather", static_cast<double>(axis));
  }
  Term with_axes(const std::vector<double>& axes) const {
    return apply("Unsqueeze", {onnx->integers(axes)});
  }
  Term sum(double axis, int64_t keeps) const {
    return apply("ReduceSum", {onnx->integers({axis})}, {{"keepdims", keeps}});
  }
  Term gather(int64_t axis, const Term& indices) const {
    return apply("Gather", {indices.name}, {{"axis", axis}});
  }
  /// Returns the vector 0, 1, 2 and so on, up to but not including this scalar.
  Term count() const { return like(0).apply("Range", {name, like(1).name}); }
};

/// Returns the positions along a side that a centre crop keeps.
Term central_positions(const Term& side, double wanted, bool rounds_down) {
  const Term first =
      ((side - wanted).as(OnnxGraph::f32) * 0.5).at_least(0).apply(rounds_down ? "Floor" : "Round");
  return side.at_most(wanted).count() + first.as(OnnxGraph::i64);
}

/// Returns the weight of Pillow's bilinear or bicubic filter at the distance `x`.
Term filter(const Term& x, bool is_bicubic) {
  if (!is_bicubic) return (x.like(1) - x).at_least(0);
  const Term is_near = x.is_below(1);
  return is_near * ((x * 1.5 - 2.5) * x * x + 1) +
         (x.is_below(2) - is_near) * ((((x - 5) * x + 8) * x - 4) * -0.5);
}

/// Resizes one `axis` of NHWC images to the length `to`, computing only the given `positions` on
/// it. The taps and their weights are [positions, taps].
Term resampled(const Term& images, int64_t axis, const Term& to, const Term& positions,
               bool is_bicubic) {
  using enum OnnxGraph::Type;
  const Term from = images.side(axis);
  const Term step = from.as(f64) / to.as(f64);
  const Term stretch = step.at_least(1);
  const Term reach = stretch * (is_bicubic ? 2 : 1);
  const Term centre = (positions.as(f64).with_axes({1}) + 0.5) * step;
  const Term taps = (centre - reach + 0.5).as(i64).at_least(0) + ((reach * 2).as(i64) + 2).count();
  const Term end = (centre + reach + 0.5).as(i64).at_most(from);
  const Term distance = ((taps.as(f64) - centre + 0.5) / stretch).apply("Abs");
  Term weights = filter(distance, is_bicubic) * taps.is_below(end).as(f64);
  weights =
      (weights / weights.sum(1, 1)).with_axes(axis == 1 ? std::vector{2.0, 3.0} : std::vector{2.0});

  const Term pixels = images.gather(axis, taps.at_most(from - 1));
  const auto over_taps = static_cast<double>(axis + 1);
  if (images.type == f32) return (pixels * weights.as(f32)).sum(over_taps, 0);
  const Term fixed = (weights * kOne + weights.apply("Sign") * 0.5).as(i32);
  return (((pixels.as(i32) * fixed).sum(over_taps, 0) + kOne / 2) / kOne).at_least(0).at_most(255);
}

/// Maps `range` to 0 to 1, and clips. Missing values, such as NaN, become 0.
Term to_unit_range(const Term& values, const std::array<double, 2>& range) {
  const Term is_known = values.apply("Abs").with("Less", 1e30);
  const Term known{values.onnx,
                   is_known.apply("Where", {values.name, values.like(range[0]).name}).name,
                   values.type};
  return ((known - range[0]) / (range[1] - range[0])).at_least(0).at_most(1);
}

/// Centres the images in a frame of zeros, if they are smaller than `size`.
Term padded(const Term& images, const std::array<double, 2>& size) {
  const auto missing = [&](int64_t axis) {
    return (images.side(axis) * -1 + size.at(axis - 1)).with_axes({0});
  };
  const Term rows = missing(1);
  const Term columns = missing(2);
  const Term none = rows * 0;
  const Term pads = none.apply("Concat",
                               {(rows / 2).name, (columns / 2).name, none.name, none.name,
                                (rows - rows / 2).name, (columns - columns / 2).name, none.name},
                               {{"axis", int64_t{0}}});
  return images.with("Pad", pads);
}

}  // namespace

OnnxGraph::Value add_preprocessing(OnnxGraph& onnx, const Backbone& backbone,
                                   const OnnxPreprocessing& how) {
  const TensorType input = backbone.input_type(1);
  const std::array wanted{static_cast<double>(input.shape[1]), static_cast<double>(input.shape[2])};
  // An RGB model takes one channel too, which the subtraction of the means repeats.
  const OnnxGraph::Dimension channels = input.columns() == 3
                                            ? OnnxGraph::Dimension("channels")
                                            : OnnxGraph::Dimension(input.columns());
  Term x{&onnx, onnx.input("images", input.dtype, {"batch", "height", "width", channels}),
         backbone.input().takes_floats ? OnnxGraph::f32 : OnnxGraph::u8};
  const std::array sides{x.side(1), x.side(2)};
  if (backbone.input().takes_floats) x = to_unit_range(x, how.range);
  for (const int64_t axis : {2, 1}) {  // the width first, as in Pillow
    const Term& side = sides.at(axis - 1);
    if (!how.resize) {
      x = x.gather(axis, central_positions(side, wanted.at(axis - 1), how.crop_rounds_down));
      continue;
    }
    // Scaling to the wanted height gives one length for this side, and scaling to the wanted width
    // gives another. The larger of the two covers both.
    const auto scaled = [&](size_t by) {
      return side * static_cast<double>(how.resize->at(by)) / sides.at(by);
    };
    const Term to = how.stretches ? side.like(static_cast<double>(how.resize->at(axis - 1)))
                                  : scaled(0).at_least(scaled(1));
    x = resampled(x, axis, to, central_positions(to, wanted.at(axis - 1), how.crop_rounds_down),
                  how.is_bicubic);
  }
  if (!backbone.input().takes_floats) x = x.as(OnnxGraph::f32) / 255;
  const TensorType by_channel{DType::f32, {input.columns()}};
  return padded(x, wanted)
      .apply("Sub", {onnx.constant(by_channel, backbone.input().normalization.mean)})
      .apply("Div", {onnx.constant(by_channel, backbone.input().normalization.deviation)})
      .apply("Transpose", {}, {{"perm", std::vector<int64_t>{0, 3, 1, 2}}})
      .name;
}

}  // namespace passl
