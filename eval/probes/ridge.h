#pragma once

#include "eval/numerics/matrix.h"

/// A quick stand-in for the linear probe, with which many backbones can be ranked.
namespace passl {

/// Returns the leave-one-out accuracy, in percent, of ridge regression from the standardised
/// features to one-hot labels. The penalty is the number of features. It takes one factorisation,
/// holds no images out, and draws no random numbers.
double leave_one_out_accuracy(const LabelledFeatures& examples);

}  // namespace passl
