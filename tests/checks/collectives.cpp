#include "tests/checks/collectives.h"

#include <numeric>

#include "core/operations/collective.h"
#include "core/ops.h"
#include "core/runtime/program.h"
#include "core/support/error.h"
#include "tests/checks/numbers.h"

namespace passl::test {
namespace {

using Kind = op::Collective::Kind;

struct Case {
  Kind kind;
  bool is_even;
  int rank;
  int ranks;

  int64_t part(int holder) const { return is_even ? 5 : 2 + 3 * holder; }
  /// In an all-to-all.
  int64_t share(int from, int to) const {
    return is_even ? 4 : (from + 2 * to + 1) % 3 + (from == to);
  }
  static double number(int holder, int64_t i, int round) {
    return static_cast<double>(1000 * holder + i + 100 * round);
  }

  op::Collective op() const {
    op::Collective made{kind, is_even ? "equal parts" : "unequal parts"};
    for (int other = 0; other < (kind == Kind::all_reduce ? 1 : ranks); ++other) {
      made.counts.push_back(kind == Kind::all_to_all ? share(rank, other) : part(other));
      made.received.push_back(share(other, rank));
    }
    return made;
  }

  Values input(int round) const {
    const std::vector<int64_t> counts = op().counts;
    Values values(kind == Kind::all_gather
                      ? part(rank)
                      : std::accumulate(counts.begin(), counts.end(), int64_t{0}));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = number(rank, i, round);
    return values;
  }

  Values output(int round) const {
    const bool sums = kind == Kind::all_reduce || kind == Kind::reduce_scatter;
    Values values(sums ? part(kind == Kind::all_reduce ? 0 : rank) : 0);
    for (int other = 0; other < ranks; ++other) {
      int64_t start = 0;
      for (int before = 0; before < rank; ++before) {
        if (kind == Kind::reduce_scatter) start += part(before);
        if (kind == Kind::all_to_all) start += share(other, before);
      }
      const int64_t count = kind == Kind::all_gather ? part(other) : share(other, rank);
      for (int64_t i = 0; i < (sums ? std::ssize(values) : count); ++i) {
        (sums ? values[i] : values.emplace_back()) += number(other, start + i, round);
      }
    }
    return values;
  }
};

bool passes(const Case& c, Backend& backend, Communicator& communicator, DType dtype) {
  Variables variables;
  const auto declare = [&](const char* name, const Values& like) -> const Variable& {
    return variables.declare(name, {dtype, {std::ssize(like)}}, Region::exchange);
  };
  const Variable& in = declare("in", c.input(0));
  const Variable& out = declare("out", c.output(0));
  // The collective has a kernel before it, which it must wait for, and one after it, which must
  // wait for it.
  Graph graph;
  graph.emit(out, graph.add(c.op(), {graph.read(in) * 2}, {out.type})[0] / 2);
  Store store(backend, variables);
  Program program(backend, graph, {.replicas = &communicator});
  program.bind(store);
  bool passed = true;
  for (int round = 0; round < 3; ++round) {
    store.write(in, c.input(round));
    program.run();
    passed &= store.read(out) == c.output(round);
  }
  return passed;
}

}  // namespace

std::vector<std::string> faulty_collectives(Backend& backend, Communicator& communicator,
                                            DType dtype) {
  std::vector<std::string> faults;
  for (const Kind kind :
       {Kind::all_reduce, Kind::all_gather, Kind::reduce_scatter, Kind::all_to_all}) {
    for (const bool is_even : {true, false}) {
      const Case c{kind, is_even, communicator.process_group().rank(),
                   communicator.process_group().size()};
      if (!passes(c, backend, communicator, dtype)) faults.push_back(to_string(c.op()));
    }
  }
  return faults;
}

}  // namespace passl::test
