#include "eval/features/examples.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "core/support/random.h"

namespace passl {

Examples::Examples(int64_t width, std::vector<int32_t> all_labels, Reader reader)
    : columns(width), labels(std::move(all_labels)), read(std::move(reader)) {}

Examples::Examples(const LabelledFeatures& data)
    : Examples(data.features.columns, data.labels, [&data](int64_t row, std::span<float> features) {
        std::ranges::copy(data.features.row(row), features.begin());
        return true;
      }) {}

Examples Examples::select(std::vector<int64_t> chosen) const {
  const auto rows = std::make_shared<const std::vector<int64_t>>(std::move(chosen));
  Examples view(columns, values_at(labels, *rows),
                [inner = read, rows](int64_t row, std::span<float> features) {
                  return inner((*rows)[row], features);
                });
  view.groups = values_at(groups, *rows);
  return view;
}

Examples Examples::with_ones() const {
  return {columns + 1, labels, [inner = read](int64_t row, std::span<float> features) {
            features.back() = 1;
            return inner(row, features.first(features.size() - 1));
          }};
}

void Examples::for_each_block(
    int64_t first, int64_t end, int64_t most,
    const std::function<void(const Matrix&, std::span<const int64_t>)>& visit) const {
  Matrix block{columns, std::vector<float>(std::min(most, end - first) * columns)};
  std::vector<int64_t> held;
  for (int64_t row = first; row < end; ++row) {
    if (read(row, block.row(std::ssize(held)))) held.push_back(row);
    if (std::ssize(held) < most) continue;
    visit(block, held);
    held.clear();
  }
  block.values.resize(held.size() * columns);
  if (!held.empty()) visit(block, held);
}

std::vector<int64_t> draw_from_each_class(std::span<const int32_t> labels, double fraction,
                                          uint64_t seed) {
  std::vector<int64_t> wanted(std::ranges::max(labels) + 1);
  for (const int32_t label : labels) ++wanted[label];
  for (int64_t& count : wanted)
    count = std::max<int64_t>(1, std::llround(fraction * static_cast<double>(count)));
  const Random order = Random(seed).at("labels");
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    const int64_t row = order.permuted(i, std::ssize(labels));
    if (wanted[labels[row]]-- > 0) rows.push_back(row);
  }
  std::ranges::sort(rows);
  return rows;
}

}  // namespace passl
