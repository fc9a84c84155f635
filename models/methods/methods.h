// The factory of each method. Each one reads its keys from the recipe's `method` section, and
// models/method.cpp lists it under the method's name.
#pragma once

#include "models/method.h"

namespace passl {

std::unique_ptr<const Method> make_barlow_twins(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_byol(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_densecl(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_distill(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_dino(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_mae(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_moco(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_moco_byol(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_moco_v3(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_nnclr(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_pixpro(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_simclr(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_simsiam(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_supervised(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_swav(Options& options, const RunFacts& facts);
std::unique_ptr<const Method> make_vicreg(Options& options, const RunFacts& facts);

}  // namespace passl
