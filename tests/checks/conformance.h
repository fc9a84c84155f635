#pragma once

// The conformance check, which compares a fast back end with the float64 reference.

#include <map>
#include <string>
#include <vector>

#include "core/runtime/backend.h"
#include "tests/checks/examples.h"

namespace passl::test {

/// How far a back end may differ from the reference.
struct Leeway {
  double fp32 = 1e-5;                    // as a fraction of the tensor's largest value
  bool rounds_weight_gradients = false;  // to the activations' type, as cuDNN does
  /// The bytes of guard memory around each operand, which catch stray writes. With 0,
  /// AddressSanitizer catches stray reads too.
  size_t margin = kAlignment;
};

/// Compares the operations of a fast back end with the reference, one at a time. Both get the same
/// inputs, already rounded to the fast back end's types.
class Conformity {
 public:
  explicit Conformity(Backend& backend, Leeway leeway = {}) : backend_(backend), leeway_(leeway) {}

  /// Checks every operation of an example. A mismatch is added to `faults`, and the check goes on.
  void check(const Example& example, Precision precision);

  const std::vector<std::string>& faults() const { return faults_; }
  /// Returns the largest error of each operation checked so far, as a fraction of the error
  /// allowed.
  const std::map<std::string, double>& worst() const { return worst_; }

 private:
  Backend& backend_;
  Leeway leeway_;
  std::vector<std::string> faults_;
  std::map<std::string, double> worst_;
};

}  // namespace passl::test
