#include "tests/checks/examples.h"

#include <cmath>

#include <fmt/core.h>

#include "core/graph/gradients.h"
#include "core/operations/color_augment.h"
#include "core/operations/convolution.h"
#include "core/operations/elementwise.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/rows.h"
#include "core/operations/standardize.h"
#include "core/operations/updates.h"
#include "core/ops.h"

namespace passl::test {

std::vector<double> Sketch::normal(int64_t count, double mean, double deviation) {
  std::vector<double> values(count);
  random_.fill_normal(values, deviation);
  for (double& value : values) value += mean;
  return values;
}

const Variable& Sketch::given(const TensorType& type, std::vector<double> values) {
  const Variable& variable =
      variables.declare(fmt::format("input{}", inputs.size()), type, Region::exchange);
  inputs[&variable] = std::move(values);
  return variable;
}

Tensor Sketch::source(const TensorType& type, double mean, double deviation) {
  sources.push_back(&given(type, normal(type.elements(), mean, deviation)));
  return graph.read(*sources.back());
}

Tensor Sketch::activations(const Shape& shape, double mean, double deviation) {
  return source({activation, shape}, mean, deviation);
}

Tensor Sketch::numbers(const Shape& shape, double mean, double deviation) {
  return source({master, shape}, mean, deviation);
}

Tensor Sketch::bytes(const Shape& shape) {
  const TensorType type{DType::u8, shape};
  std::vector<double> values(type.elements());
  for (double& value : values) value = static_cast<double>(random_.below(256));
  return graph.read(given(type, std::move(values)));
}

void Sketch::differentiate(Tensor output) {
  if (!output || sources.empty()) return;
  const Variable& weights = given({master, output.shape()}, normal(output.type().elements(), 0.5));
  const Tensor total = sum(cast(output, master) * graph.read(weights));
  std::vector<Tensor> tensors;
  tensors.reserve(sources.size());
  for (const Variable* variable : sources) tensors.push_back(graph.read(*variable));
  const std::vector<Tensor> results = gradients(total, tensors);
  for (size_t i = 0; i < sources.size(); ++i) {
    source_gradients.push_back(&variables.mirror(*sources[i], Region::gradients, "gradient."));
    graph.emit(*source_gradients.back(), results[i]);
  }
  loss = &variables.declare("loss", total.type(), Region::exchange);
  graph.emit(*loss, total);
}

std::string name_of(const Shape& shape) {
  std::string name;
  for (const int64_t size : shape) name += fmt::format("{}{}", name.empty() ? "" : "x", size);
  return name.empty() ? "scalar" : name;
}

namespace {

bool is_small(const Shape& shape) { return TensorType{DType::f32, shape}.elements() < 3000; }

void add_convolutions(Examples& all) {
  struct Case {
    Shape x;
    int64_t filters;
    int64_t size;
    int64_t stride;
  };
  std::vector<Case> cases{
      {{2, 9, 11, 3}, 5, 7, 2},
      {{3, 13, 13, 3}, 16, 3, 1},
      {{2, 5, 4, 7}, 9, 3, 1},
      {{2, 7, 7, 17}, 33, 3, 2},
      {{5, 1, 1, 32}, 32, 3, 1},
      {{5, 2, 2, 16}, 48, 3, 1},
      {{3, 5, 6, 19}, 4, 1, 1},
      {{2, 7, 5, 6}, 10, 1, 2},
      {{1, 1, 1, 1}, 1, 1, 1},
      {{4, 8, 8, 64}, 32, 1, 1},
      {{3, 9, 8, 32}, 48, 1, 2},
      {{3, 9, 10, 16}, 32, 3, 2},
      {{7, 13, 11, 48}, 80, 1, 1},
      {{6, 15, 14, 48}, 16, 3, 2},
      // Winograd: whole and ragged tiles, an odd number of panels, and several rounds.
      {{6, 8, 8, 16}, 16, 3, 1},
      {{5, 7, 10, 48}, 16, 3, 1},
      {{25, 3, 3, 16}, 80, 3, 1},
      {{3, 37, 33, 32}, 32, 3, 1},
      // Filters so large that all threads share each round.
      {{140, 3, 3, 96}, 80, 3, 1},
      {{3, 7, 7, 528}, 512, 1, 1},
      {{2, 5, 5, 176}, 176, 3, 2},
      // These do the same for AVX-512, whose blocks are up to four panels wide.
      {{25, 3, 3, 160}, 112, 3, 1},
      {{1, 5, 5, 816}, 800, 1, 1},
      {{7, 7, 7, 64}, 112, 3, 2},
      {{3, 9, 9, 64}, 64, 3, 1},
      // Packed products: channels that fill no panel, wide windows, and several slabs of rows.
      {{3, 7, 5, 67}, 71, 1, 1},
      {{2, 6, 9, 33}, 65, 5, 2},
      {{5, 13, 11, 64}, 64, 1, 1},
      // oneDNN gets the weight gradient of these wrong.
      {{2, 1, 1, 32}, 16, 3, 2},
      {{8, 12, 12, 4}, 8, 1, 2},
      {{2, 8, 8, 1}, 20, 1, 2},
  };
  Random random(0);
  const auto channels = [&] {
    return random.chance(0.4) ? 16 * (1 + random.below(3)) : 1 + random.below(24);
  };
  for (int i = 0; i < 300; ++i) {
    const int64_t side = 1 + random.below(14);
    cases.push_back({{1 + random.below(6), side, side, channels()},
                     channels(),
                     1 + 2 * random.below(2),
                     1 + random.below(2)});
  }
  for (const Case& c : cases) {
    all.push_back({fmt::format("conv_{}_to{}_k{}_s{}", name_of(c.x), c.filters, c.size, c.stride),
                   [c](Sketch& s) {
                     const Tensor x = s.activations(c.x, 0.3);
                     return conv(x, s.numbers({c.filters, c.size, c.size, c.x[3]}),
                                 {c.stride, c.size / 2});
                   },
                   is_small(c.x)});
  }
  // With ReLUs on both sides, x and dy are mostly zeros. These have an odd number of rows, one slab
  // or several, more strips than a task takes, and windows that reach into the padding.
  for (const Case& c : std::vector<Case>{{{3, 9, 7, 64}, 128, 1, 1},
                                         {{1, 3, 5, 320}, 576, 1, 1},
                                         {{2, 5, 6, 128}, 64, 1, 2},
                                         {{1, 7, 6, 64}, 64, 3, 2},
                                         {{1, 4, 3, 128}, 64, 3, 1},
                                         {{1, 1, 1, 64}, 64, 3, 1}}) {
    all.push_back(
        {fmt::format("sparse_conv_{}_to{}_k{}_s{}", name_of(c.x), c.filters, c.size, c.stride),
         [c](Sketch& s) {
           const auto rectified = [&](Tensor x) {
             const int64_t channels = x.type().columns();
             const Tensor ones =
                 s.graph.constant({s.master, {channels}}, std::vector(channels, 1.0));
             return frozen_norm(x, s.numbers({channels}), s.numbers({channels}), {}, ones, ones,
                                true);
           };
           const Tensor x = rectified(s.activations(c.x));
           return rectified(conv(x, s.numbers({c.filters, c.size, c.size, c.x[3]}, 0, 0.1),
                                 {.stride = c.stride, .padding = c.size / 2, .is_sparse = true}));
         },
         false});
  }
  for (const Shape& x : {Shape{1, 1}, Shape{7, 33}, Shape{32, 64}}) {
    all.push_back({"linear_" + name_of(x), [x](Sketch& s) {
                     const Tensor input = s.activations(x);
                     return conv(input, s.numbers({19, x[1]}));
                   }});
  }
}

struct NormCase {
  Shape x;
  int64_t groups;
  bool relu;
  bool residual;
  bool forks;
  double mean = 0.5;

  Tensor operator()(Sketch& s) const {
    const Tensor input = s.activations(x, mean, 2);
    const Tensor scale = s.numbers({x.back()});
    const Tensor shift = s.numbers({x.back()});
    const Tensor y =
        batch_norm(input, scale, shift, residual ? s.activations(x) : Tensor{}, {groups, relu}).y;
    return forks ? y + y * s.activations(x) : y;
  }
};

void add_norms(Examples& all) {
  for (unsigned flags = 0; flags < 8; ++flags) {
    all.push_back(
        {fmt::format("norm_variant{}", flags),
         NormCase{{7, 3, 2, 5}, 3, (flags & 1U) != 0, (flags & 2U) != 0, (flags & 4U) != 0}});
  }
  for (const NormCase& c :
       {NormCase{{9, 1, 1, 1}, 1, true, false, false},
        NormCase{{12, 1, 1, 300}, 2, true, true, true}, NormCase{{9, 17}, 1, true, false, false},
        NormCase{{5, 31, 33, 16}, 2, true, true, true},
        NormCase{{7, 29, 29, 23}, 3, true, false, true},
        NormCase{{40, 2, 3, 515}, 13, false, false, false},
        NormCase{{7, 5, 5, 280}, 2, true, false, false},
        NormCase{{3, 70, 70, 8}, 2, true, true, false},
        NormCase{{4, 40, 40, 8}, 2, false, false, false, 100}}) {
    all.push_back({"norm_" + name_of(c.x), c, is_small(c.x)});
  }
  for (const bool extras : {false, true}) {
    all.push_back({fmt::format("frozen_norm_{}", extras),
                   [extras](Sketch& s) {
                     const Shape x{3, 21, 20, 37};
                     frozen_norm(s.activations(x), s.numbers({37}), s.numbers({37}),
                                 extras ? s.activations(x) : Tensor{}, s.numbers({37}),
                                 s.numbers({37}, 2, 0.2), extras);
                     return Tensor{};
                   },
                   false});
  }
}

void add_image_operations(Examples& all) {
  for (const Shape& x :
       {Shape{2, 1, 1, 3}, Shape{2, 7, 6, 5}, Shape{3, 12, 9, 70}, Shape{2, 10, 11, 24}}) {
    const std::string name = name_of(x);
    all.push_back({"max_pool_" + name, [x](Sketch& s) { return max_pool(s.activations(x, -1)); }});
    all.push_back(
        {"average_pool_" + name, [x](Sketch& s) { return average_pool(s.activations(x)); }});
  }
  all.push_back({"max_pool_ties",
                 [](Sketch& s) { return max_pool(s.activations({1, 5, 5, 9}, 1, 0)); }, false});
  for (const Shape& x : {Shape{11, 3}, Shape{9, 8}}) {
    all.push_back({"regroup_" + name_of(x), [x](Sketch& s) { return regroup(s.numbers(x), 4); }});
  }
  for (const Shape& x : {Shape{5, 9, 7, 3}, Shape{3, 4, 4, 3}}) {
    all.push_back({"standardize_" + name_of(x),
                   [x](Sketch& s) {
                     standardize(s.graph.read(s.given({s.master, {x[0], x[1], x[2], 1}},
                                                      s.normal(x[0] * x[1] * x[2]))),
                                 {{0.4}, {0.2}}, s.activation);
                     return standardize(regroup(s.bytes(x), 2), {{0.4, 0.5, 0.6}, {0.2, 0.3, 0.25}},
                                        s.activation);
                   },
                   false});
  }
}

/// Each image has different settings, and the smaller shape is narrower than the blur.
void add_color_augments(Examples& all) {
  for (const Shape& x : {Shape{4, 19, 23, 3}, Shape{4, 1, 3, 3}}) {
    all.push_back({"color_augment_" + name_of(x),
                   [x](Sketch& s) {
                     // A blur's deviation and radius, and then edits and their amounts.
                     const Tensor settings = s.graph.constant(
                         {s.master, {4, 10}},
                         {0, 0,     0, 0,     0, 0,    0, 0, 0, 0,     0.5, 2,    1, 1.375,
                          4, 0.125, 2, 0.625, 3, 1.25, 2, 6, 2, 1.375, 3,   0.75, 4, -0.5,
                          1, 0.625, 1, 1,     5, 128,  0, 0, 0, 0,     0,   0});
                     for (const op::ColorAugment color_augment :
                          {op::ColorAugment{op::ColorAugment::blur, 0},
                           op::ColorAugment{op::ColorAugment::colors, 2}})
                       s.graph.add(color_augment, {s.bytes(x), settings}, {{DType::u8, x}});
                     return Tensor{};
                   },
                   false});
  }
}

void add_matrix_operations(Examples& all) {
  const auto add = [&](const std::string& name, const std::function<Tensor(Tensor)>& f,
                       double mean = 0) {
    for (const Shape& x : {Shape{1, 1}, Shape{5, 37}, Shape{3, 17001}, Shape{700, 36}}) {
      all.push_back(
          {name + "_" + name_of(x), [=](Sketch& s) { return f(s.numbers(x, mean)); }, is_small(x)});
    }
  };
  add("affine", [](Tensor x) { return affine(x, -1.5, 0.25); });
  add("power", [](Tensor x) { return pow(x, -0.5); }, 8);
  add("exp", [](Tensor x) { return exp(x); });
  add("softplus", [](Tensor x) { return softplus(x * 30); });
  add("sigmoid", [](Tensor x) { return sigmoid(x); });
  add("gelu", [](Tensor x) { return gelu(x); });
  add("reshape", [](Tensor x) { return reshape(x, {x.shape()[1], x.shape()[0]}); });
  add("column_maximum", [](Tensor x) { return reduce(x, {op::Reduce::maximum}, {x.shape()[1]}); });
  add("first_maximum", [](Tensor x) { return x * one_hot_maximum(above(x, 0)); });
  add("relu", [](Tensor x) { return relu(x); });
  add("square", [](Tensor x) { return x * x; });
  add("row_sums", [](Tensor x) { return row_sums(x); }, 1);
  add("squares", [](Tensor x) { return sum_of_squares(x); });
  add("log_sum_exp", [](Tensor x) { return row_log_sum_exp(x * 3); }, 40);
  add("column_log_sum_exp",
      [](Tensor x) { return reduce(x, {op::Reduce::log_sum_exp}, {x.shape()[1]}); });
  add("total_log_sum_exp", [](Tensor x) { return reduce(x, {op::Reduce::log_sum_exp}, {}); });
  for (const Shape& shape : {Shape{3, 37}, Shape{3, 40}}) {
    all.push_back({"copy_" + name_of(shape), [shape](Sketch& s) {
                     const Tensor x = s.activations(shape);
                     return s.graph.add(op::Cast{}, {x}, {x.type()}).front();
                   }});
  }
  for (const int64_t columns : {7, 8}) {
    all.push_back({fmt::format("mask_{}", columns), [columns](Sketch& s) {
                     return mask(s.numbers({3, columns}),
                                 s.graph.constant({s.master, {3, 1}}, {6, 0, 3}), -2);
                   }});
  }
  all.push_back({"cell_logits", [](Sketch& s) {
                   const Tensor x = l2_normalize(cells(s.activations({3, 2, 2, 5})));
                   return softmax(similarities(x, s.numbers({7, 5})));
                 }});
  all.push_back({"l2_normalize", [](Sketch& s) { return l2_normalize(s.numbers({6, 33})); }});
  all.push_back({"broadcast", [](Sketch& s) { return broadcast(s.numbers({35}), {4, 35}); }});

  for (const int64_t n : {35, 40}) {
    for (const Shape& small : {Shape{}, Shape{n}, Shape{6, 1}, Shape{6, n}}) {
      all.push_back({fmt::format("binary_6x{}_{}", n, name_of(small)), [=](Sketch& s) {
                       const Tensor a = s.numbers({6, n});
                       const Tensor b = s.numbers(small, 1);
                       return (b - a) * b + (b * a - b) + b;
                     }});
    }
  }
  for (const bool ta : {false, true}) {
    for (const bool tb : {false, true}) {
      all.push_back({fmt::format("matmul_{}_{}", ta, tb), [=](Sketch& s) {
                       const Tensor a = s.numbers(ta ? Shape{33, 5} : Shape{5, 33});
                       return matmul(a, s.numbers(tb ? Shape{18, 33} : Shape{33, 18}), {ta, tb});
                     }});
      all.push_back({fmt::format("batched_matmul_{}_{}", ta, tb), [=](Sketch& s) {
                       const Tensor a = s.numbers(ta ? Shape{3, 7, 5} : Shape{3, 5, 7});
                       return matmul(a, s.numbers(tb ? Shape{3, 4, 7} : Shape{3, 7, 4}),
                                     {ta, tb, true});
                     }});
    }
  }
}

/// The step's "finite" flag relies on no kernel swallowing these.
Tensor non_finite_values(Sketch& s) {
  std::vector<double> values = s.normal(int64_t{2} * 4 * 4 * 20);
  values[27] = NAN;
  const Tensor images = s.graph.read(s.given({s.activation, {2, 4, 4, 20}}, values));
  max_pool(images);
  batch_norm(images, s.numbers({20}), s.numbers({20}), {}, {2, true});
  const Tensor x = s.graph.read(s.given({s.master, {5}}, {NAN, INFINITY, -INFINITY, -200, 1}));
  for (const auto function : {relu, exp, softplus, sigmoid, is_finite, sum}) function(x);
  return {};
}

void add_updates(Examples& all) {
  const auto scalar = [](Sketch& s, double value) {
    return s.graph.read(s.given({s.master, {}}, {value}));
  };
  const auto state = [](Sketch& s, const Shape& shape) {
    const TensorType type{s.master, shape};
    return s.given(type, s.normal(type.elements()));
  };
  struct Case {
    double commit;
    int64_t length;
    int64_t width;
  };
  for (const Case c : {Case{0, 1003, 5}, Case{1, 40'003, 5}, Case{1, 70'000, 8}}) {
    all.push_back(
        {fmt::format("updates_{}_{}", c.commit, c.length),
         [=, commit = c.commit](Sketch& s) {
           const Shape n{c.length};
           s.graph.update(op::SgdUpdate{0.9, 0.1},
                          {scalar(s, commit), s.numbers(n), scalar(s, 0.5), scalar(s, 0.3)},
                          {state(s, n), state(s, n)});
           s.graph.update(op::MovingAverage{}, {scalar(s, commit), s.numbers(n), scalar(s, 0.1)},
                          {state(s, n)});
           for (const int64_t rows : {3, 6, 23}) {  // fits, wraps, and laps the queue
             s.graph.update(op::Enqueue{}, {scalar(s, commit), s.numbers({rows, c.width})},
                            {state(s, {10, c.width}), s.given({DType::i64, {}}, {7})});
           }
           return Tensor{};
         },
         false});
  }
}

/// Adds examples of the operations that placement inserts, which have no gradient.
void add_layout_operations(Examples& all) {
  const auto add = [&](const std::string& name, const std::function<void(Sketch&)>& build) {
    all.push_back({name, [build](Sketch& s) { return build(s), Tensor{}; }, false});
  };
  for (const int64_t width : {5, 8}) {
    add(fmt::format("moved_rows_{}", width), [width](Sketch& s) {
      const Tensor x = s.activations({7, 3, width});
      const Tensor first = s.graph.constant({s.master, {}}, {3});
      const TensorType few{s.activation, {4, 3, width}};
      const Tensor taken = s.graph.add(op::GatherRows{{6, 0, 0, 2}}, {x}, {few})[0];
      s.graph.add(op::MoveRows{op::MoveRows::read}, {x, first}, {few});
      s.graph.update(op::MoveRows{op::MoveRows::write}, {taken, first}, {*s.sources[0]});
    });
    add(fmt::format("norm_stages_{}", width), [width](Sketch& s) {
      using Grad = op::BatchNormGrad;
      const auto images = [&] { return s.activations({5, 3, 4, width}); };
      const Tensor x = images();
      const Tensor scale = s.numbers({width});
      const Tensor shift = s.numbers({width});
      const TensorType vector = scale.type();
      const TensorType pairs{s.master, {2, 2, width}};
      const Tensor moments =
          s.graph.add(op::BatchNorm{2}, {x, scale, shift, {}}, {{}, pairs, vector, vector})[1];
      s.graph.add(op::FrozenNorm{true, 2}, {x, scale, shift, images(), moments, {}}, {x.type()});
      for (const bool are_moments : {false, true}) {
        s.graph.add(op::MergeGroups{{0.25, 0.75}, are_moments}, {moments},
                    {{s.master, {1, 2, width}}, vector, vector});
      }
      const Tensor averages = s.graph.add(Grad{{2, true}, Grad::measure},
                                          {x, scale, shift, moments, images(), images(), images()},
                                          {pairs, vector, vector, x.type()})[0];
      s.graph.add(Grad{{2, true}, Grad::apply},
                  {x, scale, shift, moments, {}, images(), images(), averages},
                  {x.type(), {}, {}, {}});
      s.graph.add(Grad{{2, true}, Grad::frozen},
                  {x, scale, shift, moments, images(), images(), images()},
                  {x.type(), vector, vector, x.type()});
    });
  }
  using Update = op::SegmentUpdate;
  for (int variant = 0; variant < 12; ++variant) {
    add(fmt::format("segment_update_{}", variant), [variant](Sketch& s) {
      const std::vector<op::Segment> segments{{0, true},
                                              {8, true},
                                              {20, false, {0, 0.1}, {0, 0}},
                                              {10'020, true, {0.5, 0}, {0, 0.2}, true},
                                              {10'020, false},
                                              {30'020, true},
                                              {30'024, true}};
      const TensorType flat{s.master, {30'024}};
      std::vector<double> start = s.normal(flat.elements());
      std::fill_n(start.begin(), 8, 0);  // weights with no length
      const Variable& weights = s.given(flat, start);
      std::vector<double> slopes = s.normal(flat.elements(), 0, 0.1);
      std::fill_n(slopes.rbegin(), 4, 0);  // a gradient with no length
      const Tensor gradient = s.graph.read(s.given(flat, slopes));
      const auto scalar = [&](double value) { return s.graph.constant({s.master, {}}, {value}); };
      const Tensor products =
          s.graph.add(op::SegmentProducts{segments}, {gradient, s.graph.read(weights)},
                      {{s.master, {7, 3}}})[0];
      // Each of the first four rules without and with Nesterov, two skipped steps, and LARC.
      constexpr std::array kLast{Update::lars, Update::adamw, Update::larc, Update::clipped_larc};
      const auto rule =
          variant < 8 ? static_cast<Update::Rule>(variant % 4) : kLast.at(variant - 8);
      const bool is_skipped = variant == 8 || variant == 9;
      // With this trust, one of the long segments is clipped and the other is not.
      const double trust = rule == Update::clipped_larc ? 0.03 : 0.5;
      s.graph.update(Update{rule, 0.9, variant >= 4, trust, 0.99, 0.01, segments},
                     {scalar(is_skipped ? 0 : 1), gradient, scalar(0.5), scalar(0.25), scalar(0.1),
                      products, scalar(3), scalar(20), scalar(0.75)},
                     {weights, s.given(flat, s.normal(flat.elements())),
                      s.given(flat, s.normal(flat.elements(), 1, 0.1))});
    });
  }
}

}  // namespace

const std::vector<Example>& examples() {
  static const Examples all = [] {
    Examples made{{"non_finite_values", non_finite_values, false}};
    for (const auto add :
         {add_convolutions, add_norms, add_image_operations, add_matrix_operations, add_updates,
          add_layout_operations, add_color_augments, add_layer_examples}) {
      add(made);
    }
    return made;
  }();
  return all;
}

}  // namespace passl::test
