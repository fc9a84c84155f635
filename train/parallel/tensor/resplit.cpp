#include "train/parallel/tensor/resplit.h"

#include "core/operations/collective.h"
#include "core/operations/elementwise.h"
#include "core/operations/rows.h"
#include "core/operations/tokens.h"
#include "core/ops.h"

namespace passl {
namespace {

Tensor copied_as(Tensor x, const TensorType& type) {
  return x.graph->add(op::Cast{}, {x}, {type}).front();
}

Tensor summed_terms(Tensor term, const std::string& purpose) {
  const op::Collective sum{.kind = op::Collective::all_reduce,
                           .purpose = purpose,
                           .counts = {term.type().elements()},
                           .among = op::Collective::tensor_ranks};
  return term.graph->add(sum, {term}, {term.type()}).front();
}

/// Viewed as [turns, parts, run], a tensor has each part as one token of every turn.
Tensor sliced_part(Tensor whole, const Split& split, const TensorType& part) {
  const int64_t run = split.run(whole.type());
  const int64_t turns = part.elements() / run;
  const Tensor dealt = reshape(whole, {turns, split.parts, run});
  const TensorType own{dealt.dtype(), {turns, 1, run}};
  return copied_as(whole.graph->add(op::SpliceTokens{split.own}, {dealt, {}, {}}, {own})[0], part);
}

Tensor gathered_parts(Tensor part, const Split& split, const TensorType& whole) {
  Graph& graph = *part.graph;
  const int64_t run = split.run(whole);
  const int64_t turns = part.type().elements() / run;
  const Tensor own = cast(part, master_type(part.dtype()));
  const op::Collective gather{.kind = op::Collective::all_gather,
                              .purpose = "the parts of a layer's results",
                              .counts = std::vector(split.parts, turns * run),
                              .among = op::Collective::tensor_ranks};
  const TensorType runs{own.dtype(), {split.parts * turns, run}};
  std::vector<int64_t> order(runs.shape[0]);
  for (int64_t i = 0; i < std::ssize(order); ++i)
    order[i] = i % split.parts * turns + i / split.parts;
  const Tensor by_part = graph.add(gather, {own}, {runs}).front();
  return copied_as(graph.add(op::GatherRows{std::move(order)}, {by_part}, {runs}).front(), whole);
}

}  // namespace

// Sums are in the master type, so that more ranks add no more rounding.
Tensor Resplit::append(const std::vector<Tensor>& inputs, const TensorType& y) const {
  if (kind == gather) return gathered_parts(inputs[0], split, y);
  if (kind == slice) return sliced_part(inputs[0], split, y);
  const DType master = master_type(y.dtype);
  const Tensor total = summed_terms(cast(inputs[0], master), "a layer's partial results");
  return cast(inputs[1] ? total + cast(inputs[1], master) : total, y.dtype);
}

Tensor sum_over_tensor_ranks(Tensor term, int ranks, const std::string& purpose) {
  return ranks > 1 ? summed_terms(term, purpose) : term;
}

}  // namespace passl
