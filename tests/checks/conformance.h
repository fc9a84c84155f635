#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/runtime/backend.h"
#include "tests/checks/examples.h"

namespace passl::test {

struct Leeway {
  double fp32 = 1e-5;                    // as a share of the tensor's largest value
  bool rounds_weight_gradients = false;  // to the activations' type, as cuDNN does
  /// Around each operand, to catch stray writes. With none, AddressSanitizer catches reads too.
  size_t margin = kAlignment;
};

/// Holds the operations of a fast back end to the float64 reference, one at a time: both get the
/// same inputs, already rounded to the fast types.
class Conformity {
 public:
  explicit Conformity(Backend& backend, Leeway leeway = {}) : backend_(backend), leeway_(leeway) {}

  /// Goes on past faults.
  void check(const Example& example, Precision precision);

  const std::vector<std::string>& faults() const { return faults_; }
  /// For each operation met, its largest error as a share of what is allowed.
  const std::map<std::string, double>& worst() const { return worst_; }

 private:
  Backend& backend_;
  Leeway leeway_;
  std::vector<std::string> faults_;
  std::map<std::string, double> worst_;
};

}  // namespace passl::test
