// passl_data: checks, previews, explores, tiles, packs or times a dataset (docs/data.md).

#include "apps/backbone_flags.h"
#include "apps/data_outcomes.h"
#include "core/support/error.h"
#include "jobs/launch/process.h"

namespace passl {
namespace {

constexpr const char* kUsage = R"(Looks at a dataset, and prepares it.

  passl_data check --data ~/photos                         describes it, and lists unreadable images
  passl_data preview --data ~/photos --output views.png    draws what the network receives
  passl_data explore --checkpoint MODEL --data ~/photos --output found --select 100
                                                           finds duplicates, outliers, and what to label
  passl_data tile --data ~/scenes --output tiles           cuts large images up
  passl_data pack --data ~/photos --output photos.pack     decodes them once, into one file
  passl_data bench --data ~/photos --threads 8             times the loader

Each has its own --help.
)";

int run_explore(Command& command, int argc, char** argv) {
  ExploreRequest request;
  command.option(
      "checkpoint", "MODEL", request.backbone.checkpoint,
      "whose features to use: a run, or a public model such as hf:facebook/dinov2-small");
  command.option("features", "X.npy", request.features,
                 "or the features themselves, from passl_embed");
  command.paths("data", request.data,
                "the images; with --features, only for pictures, labels and surer duplicates");
  command.required("output", "DIR", request.output, "gets index.html, images.csv and selected.txt");
  command.optional_count("select", request.select, "choose this many images to label");
  command.optional_count("clusters", request.clusters,
                         "by default up to 40, as the images' number suits");
  add_backbone_flags(command, request.backbone);
  return command.run(argc, argv, [&] { return outcome_of(explore(request)); });
}

/// Runs one of the commands that read the data as a recipe says.
int run_with_recipe(const std::string& job, Command& command, int argc, char** argv) {
  DataRequest request;
  std::string output = "preview.png";
  int64_t count = 8;
  int64_t size_cap = 0;
  double seconds = 5;
  TileSettings tiles;
  std::vector<double> contrast;
  command.paths("data", request.data, "the images, if the recipe does not name them");
  command.option("config,config-file,c", "FILE", request.config, "a recipe; by default moco.yaml");
  command.option("override,o", "KEY=VALUE", request.overrides, "set a recipe key; may be repeated");
  command.optional_count("threads", request.threads, "by default data.threads");
  add_hint_flags(command, request.hints);
  if (job == "preview") {
    command.option("output", "X.png", output, "by default preview.png");
    command.option("count", count, "the images to show");
  } else if (job == "tile") {
    command.required("output", "DIR", output, "a new folder for the tiles");
    command.option("size", tiles.size, "a tile's side in pixels");
    command.optional_count("stride", tiles.stride, "from one tile to the next; by default --size");
    command.option(
        "min-contrast", contrast,
        "leave out tiles whose standard deviation is no higher; by default only flat ones");
  } else if (job == "pack") {
    command.required("output", "FILE", output, "the pack");
    command.optional_count("max-size", size_cap,
                           "shrink images whose shorter side is longer than this");
  } else if (job == "bench") {
    command.option("seconds", seconds, "how long to measure");
  }
  return command.run(argc, argv, [&] {
    if (!contrast.empty()) tiles.min_contrast = contrast.back();
    if (job == "check") return outcome_of(check_data(request));
    if (job == "tile") return outcome_of(tile_data(request, tiles, output), output);
    if (job == "pack") return outcome_of(pack_data(request, size_cap, output), output);
    if (job == "bench") return outcome_of(bench_data(request, seconds));
    if (job != "preview")
      reject("name check, preview, explore, tile, pack or bench first. See passl_data --help.");
    preview_data(request, count, output);
    return Outcome{
        .json = {{"output", output}},
        .text = fmt::format(
            "{} has a row for each image: whole, as evaluation sees it, then its views\n", output)};
  });
}

}  // namespace
}  // namespace passl

int main(int argc, char** argv) {
  using namespace passl;
  const std::string job = argc > 1 && argv[1][0] != '-' ? argv[1] : "";
  Command command("passl_data", kUsage);
  if (job.empty()) return run_with_recipe(job, command, argc, argv);
  if (job != "explore") return run_with_recipe(job, command, argc - 1, argv + 1);
  restart_with_short_spins(argv);
  return run_explore(command, argc - 1, argv + 1);
}
