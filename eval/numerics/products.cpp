#include "eval/numerics/products.h"

#include <algorithm>

#include "core/ops.h"
#include "core/runtime/program.h"
#include "core/support/interruption.h"

namespace passl {

void for_each_product_row(Backend& backend, const Matrix& queries, const Matrix& references,
                          const std::function<void(int64_t, std::span<const float>)>& visit) {
  const int64_t block = std::min<int64_t>(queries.rows(), 256);
  Variables variables;
  const auto declare = [&](const char* name, int64_t rows, int64_t columns) {
    return variables.declare(name, {DType::f32, {rows, columns}}, Region::exchange);
  };
  const Variable left = declare("queries", block, queries.columns);
  const Variable right = declare("references", references.rows(), references.columns);
  const Variable result = declare("products", block, references.rows());
  Graph graph;
  graph.emit(result, similarities(graph.read(left), graph.read(right)));
  Store store(backend, variables);
  Program program(backend, graph);
  program.bind(store);

  store.write_bytes(right, std::as_bytes(std::span(references.values)));
  Matrix products{references.rows(), std::vector<float>(result.type.elements())};
  for (int64_t first = 0; first < queries.rows(); first += block) {
    Interruption::check();
    const int64_t count = std::min(block, queries.rows() - first);
    store.write_bytes(left, std::as_bytes(queries.rows(first, count)));
    program.run();
    store.read_bytes(result, std::as_writable_bytes(std::span(products.values)));
    for (int64_t i = 0; i < count; ++i) visit(first + i, products.row(i));
  }
}

}  // namespace passl
