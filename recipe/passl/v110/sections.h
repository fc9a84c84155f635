#pragma once

#include "recipe/passl/translation.h"

/// The parts of the translator for the recipes of PASSL's framework `passl_v110`.
namespace passl::v110 {

/// Translates the section `model`. It must run first, since it fills in `out.model`.
void translate_model(Options model, Translation& out);
/// These two do that for the classes MAE_PRETRAIN and MAE_FINETUNE.
void translate_mae(Options& model, Translation& out);
void translate_mae_classifier(Options& model, Translation& out);
/// Translates the transforms of `dataloader.train.dataset`. `kind` is that dataset's class name.
void translate_views(Options& dataset, const std::string& kind, Translation& out);
/// Translates the transforms of `dataloader.val.dataset`, after those of the training set.
void translate_validation_views(Options& dataset, Translation& out);
/// Translates the sections `optimizer`, `optimizer_config`, `lr_scheduler` and `lr_config`.
void translate_optimization(Options& root, Translation& out);

}  // namespace passl::v110
