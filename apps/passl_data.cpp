// passl_data: checks, previews, packs or times a dataset (docs/data.md).

#include "apps/command.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "jobs/data_tools.h"
#include "jobs/output/result_fields.h"

namespace passl {
namespace {

constexpr const char* kUsage = R"(Looks at a dataset as training would.

  passl_data check --data ~/photos                         lists the images that cannot be read
  passl_data preview --data ~/photos --output views.png    draws what the network receives
  passl_data pack --data ~/photos --output photos.pack     decodes them once, into one file
  passl_data bench --data ~/photos --threads 8             times the loader

Each has its own --help.
)";

Outcome outcome_of(const CheckReport& report) {
  Outcome outcome;
  Json unreadable = Json::array();
  for (const auto& [path, reason] : report.unreadable) {
    outcome.text += fmt::format("{}: {}\n", path, reason);
    unreadable.push_back({{"path", path}, {"reason", reason}});
  }
  outcome.text += fmt::format(
      "{} of {} images cannot be read{}. Sides are {} to {} px; there are {} classes{}.\n",
      report.unreadable.size(), report.images,
      report.would_train ? "" : ", which is more than data.max_unreadable allows",
      report.shortest_side, report.longest_side, report.classes, report.counts.words());
  for (const auto& [kind, count] : report.kinds)
    outcome.text += fmt::format("{:10} have {}\n", count, kind);
  outcome.json = {
      {"images", report.images}, {"classes", report.classes}, {"unreadable", unreadable}};
  add_counts(outcome.json, report.counts);
  if (!report.would_train) outcome.status = kExitBadInput;
  return outcome;
}

Outcome outcome_of(const PackReport& report, const std::string& output) {
  return {.json = {{"images", report.images},
                   {"unreadable_images", report.unreadable_images},
                   {"left_out_files", report.left_out_files},
                   {"bytes", report.bytes},
                   {"output", output}},
          .text = fmt::format("{} images in {} ({})\n", report.images, output,
                              format_bytes(report.bytes))};
}

Outcome outcome_of(const BenchReport& report) {
  return {.json = {{"images_per_s", report.images_per_s},
                   {"threads", report.threads},
                   {"views", report.views},
                   {"cached", report.is_cached}},
          .text = fmt::format(
              "{:.0f} images/s, in {} views each, on {} thread(s){}\n", report.images_per_s,
              report.views, report.threads,
              report.is_cached ? ", with the cache (-o data.cache=false turns it off)" : "")};
}

}  // namespace
}  // namespace passl

int main(int argc, char** argv) {
  using namespace passl;
  const std::string job = argc > 1 && argv[1][0] != '-' ? argv[1] : "";
  Command command("passl_data", kUsage);
  DataRequest request;
  std::string output = "preview.png";
  int64_t count = 8;
  std::optional<int64_t> size_cap;
  std::optional<int64_t> threads;
  double seconds = 5;
  command.paths("data", request.data, "the images, if the recipe does not name them");
  command.option("config,config-file,c", "FILE", request.config, "a recipe; by default moco.yaml");
  command.option("override,o", "KEY=VALUE", request.overrides, "set a recipe key; may be repeated");
  command.option("threads", threads, "by default data.threads");
  if (job == "preview") {
    command.option("output", "X.png", output, "by default preview.png");
    command.option("count", count, "the images to show");
  } else if (job == "pack") {
    command.required("output", "FILE", output, "the pack");
    command.option("max-size", size_cap, "shrink images whose shorter side is longer than this");
  } else if (job == "bench") {
    command.option("seconds", seconds, "how long to measure");
  }

  const int skipped = job.empty() ? 0 : 1;
  return command.run(argc - skipped, argv + skipped, [&] {
    request.threads = threads.value_or(0);
    if (job == "check") return outcome_of(check_data(request));
    if (job == "pack") return outcome_of(pack_data(request, size_cap.value_or(0), output), output);
    if (job == "bench") return outcome_of(bench_data(request, seconds));
    if (job != "preview")
      reject("name check, preview, pack or bench first. See passl_data --help.");
    preview_data(request, count, output);
    return Outcome{
        .json = {{"output", output}},
        .text = fmt::format("{} has a row for each image: as evaluation sees it, then its views\n",
                            output)};
  });
}
