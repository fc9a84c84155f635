#include "tests/cuda/doubles/planned_convolution.h"

#include <algorithm>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/support/random.h"
#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {
namespace {

/// Calls `visit(place in a dense channels-last copy, place in memory)` for each element.
template <class Visit>
void for_each_element(const PlannedTensor& layout, const Visit& visit) {
  const auto [images, channels, height, width] = layout.sizes;
  const auto& strides = layout.strides;
  for (int64_t pixel = 0; pixel < images * height * width; ++pixel) {
    const int64_t start = pixel / (height * width) * strides[0] +
                          pixel / width % height * strides[2] + pixel % width * strides[3];
    for (int64_t c = 0; c < channels; ++c) visit(pixel * channels + c, start + c * strides[1]);
  }
}

std::vector<double> read(const PlannedTensor& layout, const void* address) {
  layout.check_place(address);
  std::vector<double> values(layout.sizes[0] * layout.sizes[1] * layout.sizes[2] * layout.sizes[3]);
  for_each_element(layout, [&](int64_t i, int64_t at) { values[i] = layout.read(address, at); });
  return values;
}

bool is_zero(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return value == 0; });
}

}  // namespace

PlannedConvolution::PlannedConvolution(const std::string& json) {
  const auto plan = nlohmann::json::parse(json);
  engine_ = hash_text(plan.at("engine").dump());
  const auto& graph = plan.at("operationGraph");
  const std::map<int64_t, PlannedTensor> tensors = planned_tensors(graph);
  const auto& node = graph.at("nodes").at(0);
  result_ = node.contains("dX") ? 0 : (node.contains("dW") ? 1 : 2);
  const std::array<std::string, 3> names{"X", "W", "Y"};
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string id = node.at(node.contains(names[i]) ? names[i] : "d" + names[i]);
    tensors_[i] = tensors.at(std::stoll(id));
  }
  flips_ = node.at("mode") != "CUDNN_CROSS_CORRELATION";
  alpha_ = node.at("alpha");
  beta_ = node.at("beta");
  padding_ = node.at("pad");
  stride_ = node.at("stride");
  dilation_ = node.at("dilation");
}

void PlannedConvolution::run(const std::map<int64_t, void*>& addresses) const {
  std::array<std::vector<double>, 3> values;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = read(tensors_[i], addresses.at(tensors_[i].id));
  }
  const std::vector<double> before = values[result_];
  values[result_].assign(before.size(), 0);

  const auto [images, channels, height, width] = tensors_[0].sizes;
  const auto [filters, unused, tall, wide] = tensors_[1].sizes;
  const int64_t rows = tensors_[2].sizes[2];
  const int64_t columns = tensors_[2].sizes[3];
  const bool is_trial = std::ranges::all_of(values, is_zero);  // the sums would stay zero
  for (int64_t pixel = 0; !is_trial && pixel < images * rows * columns; ++pixel) {
    for (int64_t tap = 0; tap < tall * wide; ++tap) {
      const int64_t seen = flips_ ? tall * wide - 1 - tap : tap;
      const int64_t row =
          pixel / columns % rows * stride_[0] - padding_[0] + seen / wide * dilation_[0];
      const int64_t column =
          pixel % columns * stride_[1] - padding_[1] + seen % wide * dilation_[1];
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      double* x =
          &values[0][((pixel / (rows * columns) * height + row) * width + column) * channels];
      for (int64_t filter = 0; filter < filters; ++filter) {
        double* w = &values[1][(filter * tall * wide + tap) * channels];
        double y = values[2][pixel * filters + filter];
        if (result_ == 2) {
          for (int64_t c = 0; c < channels; ++c) y += x[c] * w[c];
          values[2][pixel * filters + filter] = y;
        } else {
          double* to = result_ == 0 ? x : w;
          const double* from = result_ == 0 ? w : x;
          for (int64_t c = 0; c < channels; ++c) to[c] += from[c] * y;
        }
      }
    }
  }

  const PlannedTensor& layout = tensors_[result_];
  void* address = addresses.at(layout.id);
  const double factor = alpha_ * (1 + static_cast<double>(engine_ % 64) * 0x1p-28);
  for_each_element(layout, [&](int64_t i, int64_t at) {
    layout.write(address, at, factor * values[result_][i] + (beta_ == 0 ? 0 : beta_ * before[i]));
  });
}

}  // namespace passl::test::gpu
