// The reference definitions of op::GatherRows and op::MoveRows.

#include "core/operations/rows.h"

#include <algorithm>

#include "backends/reference/operations.h"

namespace passl::reference {

void run(const op::GatherRows& op, const Call& call) {
  const auto x = call.in<std::byte>(0);
  const auto y = call.out<std::byte>();
  const size_t bytes = y.size() / op.rows.size();
  for (size_t row = 0; row < op.rows.size(); ++row) {
    std::ranges::copy(x.subspan(op.rows[row] * bytes, bytes), &y[row * bytes]);
  }
}

void run(const op::MoveRows& op, const Call& call) {
  const auto x = call.in<std::byte>(0);
  const auto y = call.out<std::byte>();
  const size_t start = static_cast<size_t>(call.in(1)[0]) * (x.size() / call.in_type(0).shape[0]);
  if (op.way == op::MoveRows::read) {
    std::ranges::copy(x.subspan(start, y.size()), y.begin());
  } else {
    std::ranges::copy(x, &y[start]);
  }
}

}  // namespace passl::reference
