#pragma once

#include "recipe/passl/translation.h"

/// The parts of the translator for the recipes under PASSL's `tasks`. They run in this order.
///
/// A list of transforms or losses names each item's class by its only key, as in
/// `- Resize: {size: 256}`. Before these functions run, each such item gets its class as `name`
/// too.
namespace passl::tasks {

/// Translates the section `Model`, and fills in `out.model`.
void translate_model(Options model, Translation& out);
/// Whether that model learns from labels.
bool is_classifier(const Translation& out);
/// Translates the section `DataLoader`, and with it the batch. `root` is the whole recipe.
void translate_data(Options& root, Translation& out);
/// Translates `Model.freeze_prototypes_niters`, which needs the batch.
void translate_prototype_freezing(Options model, Translation& out);
/// Translates the section `Loss`, and the training set's `batch_transform`, which mixes labels.
void translate_loss(Options& root, Translation& out);
/// Translates the sections `Optimizer` and `LRScheduler`.
void translate_optimization(Options& root, Translation& out);

/// These two translate a dataset's `transform`, for translate_data.
void translate_views(Options& dataset, Translation& out);
void translate_validation_views(Options& dataset, Translation& out);

/// Converts a number of steps to epochs, for the batch and the data that the recipe was written
/// for.
double in_epochs(double steps, const Translation& out);

}  // namespace passl::tasks
