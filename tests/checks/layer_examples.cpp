// The examples of the operations that transformers and ConvNeXts are made of.

#include <cmath>

#include <fmt/core.h>

#include "core/layer_ops.h"
#include "tests/checks/examples.h"

namespace passl::test {
namespace {

/// Adds an example that is not differentiated.
void add_forward(Examples& all, const std::string& name,
                 const std::function<void(Sketch&)>& build) {
  all.push_back({name, [build](Sketch& s) { return build(s), Tensor{}; }, false});
}

/// Returns normally distributed activations, of which one is NaN.
Tensor with_one_nan(Sketch& s, const Shape& shape) {
  const TensorType type{s.activation, shape};
  std::vector<double> values = s.normal(type.elements());
  values[1] = NAN;
  return s.graph.read(s.given(type, values));
}

Tensor fixed_numbers(Sketch& s, const Shape& shape) {
  const TensorType type{s.master, shape};
  return s.graph.read(s.given(type, s.normal(type.elements())));
}

void add_linear_layers(Examples& all) {
  struct Case {
    Shape x;
    Shape weight;
  };
  int variant = 0;
  for (const Case& c : std::vector<Case>{
           {{1, 1}, {2, 1}},
           {{7, 33}, {38, 33}},
           {{2, 5, 16}, {64, 16}},
           {{3, 17, 24}, {112, 24}},
           {{2, 3, 5, 40}, {10, 40}},
           {{2, 3, 5, 8}, {48, 1, 1, 8}},
           // Several of the CPU's tasks down the rows, across the columns, and slabs of the depth.
           {{2, 151, 8}, {70, 8}},
           {{7, 400}, {530, 400}},
           {{13, 790}, {66, 790}},
           // Patches: whole, with pixels left over, of one band, and deeper than a slab.
           {{2, 8, 12, 3}, {40, 4, 4, 3}},
           {{3, 7, 5, 24}, {32, 2, 2, 24}},
           {{2, 11, 7, 1}, {6, 3, 3, 1}},
           {{2, 30, 43, 3}, {18, 14, 14, 3}},
       }) {
    for (const bool gated : {false, true}) {
      // Successive variants differ in their activation, and in which operands they have.
      const auto build = [c, gated, number = variant++](Sketch& s) {
        const int64_t depth = TensorType{s.master, c.weight}.elements() / c.weight[0];
        const Tensor x = s.activations(c.x, 0.3);
        const Tensor weight = s.numbers(c.weight, 0, 2 / std::sqrt(static_cast<double>(depth)));
        const Tensor plain = fused_linear(x, {.weight = weight, .gated = gated});
        const Shape y = plain.shape();
        return plain +
               fused_linear(x, {.weight = weight,
                                .bias = number % 7 != 3 ? s.numbers({c.weight[0]}) : Tensor{},
                                .activation = static_cast<op::Linear::Activation>(number % 5),
                                .gated = gated,
                                .scale = number % 3 != 0 ? s.numbers({y.back()}) : Tensor{},
                                .residual = number / 2 % 3 != 1 ? s.activations(y) : Tensor{},
                                .kept = number % 4 != 2 ? fixed_numbers(s, {y[0], 1}) : Tensor{}});
      };
      all.push_back(
          {fmt::format("fused_linear_{}_by{}_{}", name_of(c.x), name_of(c.weight), gated), build});
    }
  }
  // Only the weight learns in the first of these, and only its input in the second.
  all.push_back({"fused_linear_in_part", [](Sketch& s) {
                   const Tensor pixels = cast(fixed_numbers(s, {2, 4, 4, 3}), s.activation);
                   const Tensor x = fused_linear(
                       pixels, {.weight = s.numbers({16, 2, 2, 3}), .bias = s.numbers({16})});
                   return fused_linear(
                       x, {.weight = fixed_numbers(s, {8, 16}), .scale = fixed_numbers(s, {8})});
                 }});
  for (const double deviation : {0.5, 3.0, 100.0}) {
    add_forward(
        all, fmt::format("activations_{}", static_cast<int>(deviation)), [deviation](Sketch& s) {
          for (const auto activation : {op::Linear::gelu, op::Linear::tanh_gelu,
                                        op::Linear::quick_gelu, op::Linear::silu}) {
            fused_linear(with_one_nan(s, {9, 1}),
                         {.weight = s.numbers({40, 1}, 0, deviation), .activation = activation});
          }
        });
  }
}

void add_layer_norms(Examples& all) {
  struct Case {
    Shape x;
    double mean = 0.5;
    double deviation = 2;
  };
  // The last three have a large mean, a variance near epsilon, and no variance at all.
  for (const Case& c :
       {Case{{3, 1}}, Case{{2, 5, 7}}, Case{{2, 3, 3, 40}}, Case{{2, 37, 384}}, Case{{3, 4099}},
        Case{{5, 100}, 100}, Case{{5, 24}, 0, 0.003}, Case{{2, 32}, 3, 0}}) {
    add_forward(all, "layer_norm_" + name_of(c.x), [c](Sketch& s) {
      layer_norm(s.activations(c.x, c.mean, c.deviation), s.numbers({c.x.back()}),
                 s.numbers({c.x.back()}), 1e-5);
    });
    if (c.x.back() == 1) continue;  // its gradient is nothing but rounding
    all.push_back({"layer_norm_gradient_" + name_of(c.x),
                   [c](Sketch& s) {
                     const Tensor x = s.activations(c.x, c.mean, c.deviation);
                     const Tensor y =
                         layer_norm(x, s.numbers({c.x.back()}), s.numbers({c.x.back()}), 1e-5);
                     return c.x.size() == 2 ? y : y + x;
                   },
                   c.deviation > 1});
  }
  add_forward(all, "layer_norm_nan", [](Sketch& s) {
    layer_norm(with_one_nan(s, {3, 20}), s.numbers({20}), s.numbers({20}), 1e-6);
  });
  all.push_back({"global_response_norm", [](Sketch& s) {
                   return global_response_norm(s.activations({2, 3, 4, 10}), s.numbers({10}),
                                               s.numbers({10}), 1e-6);
                 }});
}

void add_depthwise_convolutions(Examples& all) {
  for (const Shape& x : {Shape{1, 1, 1, 1}, Shape{3, 2, 3, 40}, Shape{2, 7, 7, 32},
                         Shape{2, 9, 16, 19}, Shape{2, 31, 5, 8}}) {
    for (const int64_t side : {3, 7, 9}) {
      all.push_back({fmt::format("depthwise_{}_k{}", name_of(x), side), [=](Sketch& s) {
                       return depthwise_conv(s.activations(x, 0.3),
                                             s.numbers({x[3], side, side, 1}),
                                             side == 3 ? Tensor{} : s.numbers({x[3]}));
                     }});
    }
    add_forward(all, "depthwise_nan_" + name_of(x), [x](Sketch& s) {
      depthwise_conv(with_one_nan(s, {x[0], x[1], x[2] + 1, x[3]}), s.numbers({x[3], 3, 3, 1}), {});
    });
  }
  all.push_back({"depthwise_of_many_images", [](Sketch& s) {
                   return depthwise_conv(s.activations({19, 3, 2, 5}), s.numbers({5, 3, 3, 1}), {});
                 }});
}

void add_token_operations(Examples& all) {
  for (const int64_t channels : {5, 24}) {
    all.push_back({fmt::format("splice_tokens_{}", channels), [channels](Sketch& s) {
                     const Tensor map = s.activations({3, 2, 4, channels});
                     const Tensor tokens =
                         join_tokens(map, s.numbers({1, 5, channels}), s.numbers({13, channels}));
                     const Tensor with_prefix = join_tokens(map, s.numbers({channels}), {});
                     const Tensor with_positions = join_tokens(map, {}, s.numbers({8, channels}));
                     return slice_tokens(tokens, 4, map.shape()) *
                                slice_tokens(with_prefix, 0, map.shape()) +
                            slice_tokens(with_positions, 0, map.shape());
                   }});
    all.push_back({fmt::format("select_tokens_{}", channels), [channels](Sketch& s) {
                     const auto places = [&](std::vector<double> numbers) {
                       return s.graph.constant({s.master, {2, 3}}, std::move(numbers));
                     };
                     const Tensor few = gather_tokens(s.activations({2, 2, 3, channels}),
                                                      places({5, 0, 2, 1, 4, 3}));
                     return scatter_tokens(few, places({1, 6, 0, 3, 2, 4}), 7);
                   }});
  }
  struct Case {
    int64_t images;
    int64_t tokens;
    int64_t heads;
    int64_t width;
    int64_t rotated = 0;
  };
  for (const Case c : {Case{1, 1, 1, 1}, Case{2, 5, 3, 7}, Case{3, 17, 2, 6, 16},
                       Case{2, 41, 2, 20, 36}, Case{2, 64, 1, 32, 64}, Case{1, 197, 2, 64},
                       Case{1, 70, 1, 72}, Case{1, 9, 1, 136}, Case{1, 261, 1, 8, 256}}) {
    const auto build = [c](Sketch& s) {
      const Tensor qkv = s.activations({c.images, c.tokens, 3 * c.heads * c.width}, 0.2);
      if (c.rotated == 0) return attention(qkv, c.heads);
      const TensorType table{s.master, {c.rotated, c.width / 2}};
      std::vector<double> cosines;
      std::vector<double> sines;
      for (const double angle : s.normal(table.elements(), 0, 3)) {
        cosines.push_back(std::cos(angle));
        sines.push_back(std::sin(angle));
      }
      return attention(qkv, c.heads, s.graph.constant(table, cosines),
                       s.graph.constant(table, sines));
    };
    const std::string name = name_of({c.images, c.tokens, c.heads, c.width});
    all.push_back({"attention_" + name, build});
    if (c.tokens == 197) add_forward(all, "attention_for_inference_" + name, build);
  }
  // Scores near 256 and -256, whose exponentials are beyond fp32. Whole numbers keep them exact.
  for (const double key : {8.0, -8.0}) {
    add_forward(all, fmt::format("attention_large_scores_{}", key > 0), [key](Sketch& s) {
      const TensorType type{s.activation, {2, 37, 48}};
      std::vector<double> qkv = s.normal(type.elements());
      for (size_t i = 0; i < qkv.size(); ++i) {
        if (i % 48 < 32) qkv[i] = std::round(qkv[i] + (i % 48 < 16 ? 8 : key));
      }
      attention(s.graph.read(s.given(type, qkv)), 1);
    });
  }
  add_forward(all, "attention_nan", [](Sketch& s) { attention(with_one_nan(s, {2, 5, 48}), 2); });
}

}  // namespace

void add_layer_examples(Examples& all) {
  for (const auto add :
       {add_linear_layers, add_layer_norms, add_depthwise_convolutions, add_token_operations})
    add(all);
}

}  // namespace passl::test
