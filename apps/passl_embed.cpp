// passl_embed: writes a backbone's features for a dataset (docs/evaluation.md).

#include <fmt/ranges.h>

#include "apps/backbone_flags.h"
#include "apps/ranks.h"
#include "jobs/inference/shared_rows.h"
#include "jobs/output/result_fields.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_embed", R"(Writes one row of pooled backbone features for each image.

  passl_embed --checkpoint runs/photos --data ~/photos --output features.npy
  passl_embed --checkpoint hf:facebook/dinov2-small --data ~/photos --output features.npy
)");
  EmbedRequest request;
  command.required("checkpoint", "MODEL", request.backbone.checkpoint,
                   "a run, a timm or transformers folder, a file of weights, or hf:OWNER/NAME");
  command.required_paths("data", request.data, "the images, in any form that passl_train takes");
  command.required("output", "X.npy", request.output, "the fp32 array; X.txt gets each row's path");
  command.flag("dense", request.is_dense,
               "write the last map, or the patch tokens: [images, height, width, channels]");
  add_backbone_flags(command, request.backbone);

  Ranks ranks(command, OnSignal::terminate);
  return ranks.run(argc, argv, [&](ProcessGroup& process_group) {
    const EmbedSummary summary = embed(request, process_group);
    Outcome outcome{.json = {{"images", summary.images},
                             {"features", summary.features},
                             {"shape", summary.shape},
                             {"output", summary.array_path},
                             {"paths", summary.names_path}},
                    .text = fmt::format("{} features in {}, and their paths in {}{}\n",
                                        fmt::join(summary.shape, " x "), summary.array_path,
                                        summary.names_path, summary.counts.words())};
    add_counts(outcome.json, summary.counts);
    return outcome;
  });
}
