#include <fmt/core.h>

#include "apps/backbone_flags.h"
#include "jobs/embed.h"
#include "jobs/launch/process.h"

int main(int argc, char** argv) {
  using namespace passl;
  restart_with_short_spins(argv);
  Command command("passl_embed", R"(Writes one row of pooled backbone features for each image.

  passl_embed --checkpoint runs/photos --data ~/photos --output features.npy
)");
  EmbedRequest request;
  command.required("checkpoint", "FILE", request.backbone.checkpoint,
                   "a run's folder, or either of its safetensors files");
  command.paths("data", request.data, "the images, in any form that passl_train takes", true);
  command.required("output", "X.npy", request.output, "the fp32 array; X.txt gets each row's path");
  add_backbone_flags(command, request.backbone);

  return command.run(argc, argv, [&] {
    const EmbedSummary summary = embed(request);
    Outcome outcome{{},
                    fmt::format("{} x {} features in {}, and their paths in {}{}\n", summary.images,
                                summary.features, summary.array_path, summary.names_path,
                                summary.counts.words())};
    outcome.json.integer("images", summary.images)
        .integer("features", summary.features)
        .text("output", summary.array_path)
        .text("paths", summary.names_path);
    summary.counts.add_to(outcome.json);
    return outcome;
  });
}
