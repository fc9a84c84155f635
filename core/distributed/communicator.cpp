#include "core/distributed/communicator.h"

#include <stdexcept>

#include "core/operations/collective.h"

namespace passl {

void Communicator::start_transfer(const Transfer& /*transfer*/) {
  throw std::logic_error("this communicator has only collectives");
}

Kernel Communicator::prepare(const op::Collective& op, const Operation& operation) {
  if (op.kind == op::Collective::wait) return {[this](const Arguments& /*args*/) { finish(); }};
  return {[this, op, dtype = operation.inputs[0].dtype](const Arguments& args) {
    start(op, dtype, args.inputs[0], args.outputs[0]);
    if (!op.in_background) finish();
  }};
}

}  // namespace passl
