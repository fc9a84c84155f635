#include <fmt/core.h>

#include "apps/command.h"
#include "jobs/embed.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_embed", R"(Writes one row of pooled backbone features for each image.

  passl_embed --checkpoint runs/photos --data ~/photos --output features.npy
)");
  EmbedRequest request;
  command.required("checkpoint", "FILE", request.backbone.checkpoint,
                   "a run's folder, or either of its safetensors files");
  command.paths("data", request.data, "the images, in any form that passl_train takes", true);
  command.required("output", "X.npy", request.output, "the fp32 array; X.txt gets each row's path");
  command.option("precision", request.backbone.precision,
                 "of the backbone: fp32, bf16, fp16 or fp64");
  command.option("range", "LOW,HIGH", request.backbone.range,
                 "the 16-bit or float values that mean 0 and 1, if not the checkpoint's");
  command.option("device", "NAME", request.backbone.device,
                 "of the backbone: auto (the default), cpu, cuda or cuda:N");

  return command.run(argc, argv, [&] {
    const EmbedSummary summary = embed(request);
    Outcome outcome{{},
                    fmt::format("{} x {} features in {}, and their paths in {}\n", summary.images,
                                summary.features, summary.array_path, summary.names_path)};
    outcome.json.integer("images", summary.images)
        .integer("features", summary.features)
        .integer("unreadable_images", summary.unreadable_images)
        .text("output", summary.array_path)
        .text("paths", summary.names_path);
    return outcome;
  });
}
