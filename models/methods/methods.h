#pragma once

#include "models/method.h"

namespace passl {

std::unique_ptr<const Method> make_moco(Options& options, const RunFacts& facts);

}  // namespace passl
