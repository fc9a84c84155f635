// passl_probe: scores frozen backbones on labelled images (docs/evaluation.md).

#include <algorithm>

#include "apps/backbone_flags.h"
#include "apps/ranks.h"
#include "jobs/comparison.h"
#include "jobs/probing/comparison_output.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_probe", R"(Scores frozen backbones with a linear probe and kNN.

  passl_probe --checkpoint runs/photos --train labelled/train --val labelled/val
  passl_probe --checkpoint hf:facebook/dinov2-small runs/photos --train labelled --report scores.html
  passl_probe --checkpoint runs/photos --train labelled --save classifier.safetensors
  passl_probe --checkpoint runs/photos --train scans.csv --group-column patient
  passl_probe --checkpoint runs/* --train labelled --fractions 0.01 0.1 --with-untrained
  passl_probe --checkpoint runs/photos --train imagenet/train --val imagenet/val --sgd --nproc 8
)");
  ComparisonRequest request;
  BackboneRequest& backbone = request.backbone;
  ProbeSettings& settings = request.settings;
  std::optional<int64_t> neighbours;
  bool with_sgd = false;
  bool shows_classes = false;
  SgdSettings sgd;
  std::optional<double> memory;
  std::optional<double> cache;
  bool skips_cache = false;
  command.required("checkpoint", "MODEL...", request.checkpoints,
                   "runs, files, folders or hf:OWNER/NAME; each is compared with the first");
  command.required_paths("train", request.train,
                         "labelled images to fit on, such as one folder a class");
  command.paths("val", request.val, "labelled images to score on");
  command.option("folds", request.folds,
                 "without --val, cross-validate; by default 5, up to 10,000 images");
  command.share("holdout", request.holdout,
                "or score on this share of --train; by default 0.2, beyond that");
  command.option("group-column", "NAME", request.group_column,
                 "a list's column, such as patient, whose images stay on one side");
  command.flag("untrained", backbone.untrained, "score the weights that the run began with");
  command.flag("with-untrained", request.with_untrained, "score those too, in a last row");
  command.option("knn-k", neighbours,
                 "the neighbours that vote; by default as the classes' sizes suit");
  command.option("knn-temperature", settings.knn.temperature, "each votes with exp(cosine / this)");
  command.option("fractions", settings.fractions, "also probe with these shares of the labels");
  command.option("repeats", settings.repeats, "the draws of each share");
  command.option("seed", settings.seed,
                 "of those draws, the folds or held-out images, and SGD; by default 0");
  command.flag("sgd", with_sgd, "also run the papers' protocol: SGD on augmented images");
  command.option("sgd-epochs", sgd.epochs, "");
  command.option("sgd-batch-size", sgd.batch_size, "over all ranks");
  command.option("sgd-rates", sgd.rates, "for a batch of 256; by default 0.001 to 100");
  command.option("sgd-augment", "YAML", sgd.augment,
                 "by default [random_resized_crop, horizontal_flip]");
  command.flag("per-class", shows_classes, "print each class's accuracy");
  command.option("csv", "FILE", request.files.scores, "write the table of scores");
  command.option("confusion", "FILE", request.files.confusion,
                 "write the confusion matrix, as CSV");
  command.option("predictions", "FILE", request.files.predictions, "write each image's, as CSV");
  command.option("report", "FILE", request.files.report,
                 "write a page with the scores and the errors");
  command.option("save", "X.safetensors", request.files.classifier,
                 "write the backbone with its linear probe, for passl_predict");
  add_backbone_flags(command, backbone);
  command.option("memory-gb", memory, "for a rank's features; the rest go to TMPDIR");
  command.option("cache-gb", cache, "for the features kept between commands; by default 4");
  command.flag("no-cache", skips_cache, "neither read nor write those");

  Ranks ranks(command, OnSignal::terminate);
  return ranks.run(argc, argv, [&](ProcessGroup& process_group) {
    settings.knn.neighbours = neighbours.value_or(0);
    if (with_sgd || sgd != SgdSettings{}) settings.sgd = sgd;
    // The added byte keeps a tiny budget from becoming 0, which would mean the default.
    if (memory) settings.memory_bytes = 1 + static_cast<size_t>(1e9 * std::min(*memory, 1e6));
    settings.cache_bytes =
        cache ? static_cast<size_t>(1e9 * std::min(*cache, 1e6)) : kUsualCacheBytes;
    if (skips_cache) settings.cache_bytes = 0;
    const Comparison result = compare_checkpoints(request, process_group);
    return Outcome{
        .json = json_of(result),
        .text = to_text(result, shows_classes ? ScoreDetail::per_class : ScoreDetail::overall)};
  });
}
