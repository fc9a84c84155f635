// Measures the probes' time and peak memory on synthetic features, by default of ImageNet's size.

#include "jobs/probing/probe.h"

#include <cmath>

#include <fmt/core.h>
#include <sys/resource.h>

#include "apps/command.h"
#include "core/support/random.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "eval/features/feature_table.h"
#include "jobs/launch/device.h"

namespace passl {
namespace {

/// Appends rows of uniform noise with unit variance around each class's centre. The centres lie
/// about 3.9 from the origin.
void fill(FeatureTable& table, int64_t rows, int64_t columns, int64_t classes, Random random) {
  Matrix centres{columns};
  std::vector<double> centre(columns);
  for (int64_t c = 0; c < classes; ++c) {
    Random(0).at(c).fill_normal(centre, 3.9 / std::sqrt(columns));
    centres.values.insert(centres.values.end(), centre.begin(), centre.end());
  }
  std::vector<uint8_t> noise(columns);
  std::vector<float> row(columns);
  for (int64_t i = 0; i < rows; ++i) {
    const auto label = static_cast<int32_t>(i * classes / rows);
    random.fill_bytes(noise);
    for (int64_t c = 0; c < columns; ++c)
      row[c] = centres.row(label)[c] + static_cast<float>(noise[c]) / 73.9F;
    table.append(row, label);
  }
}

}  // namespace
}  // namespace passl

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_bench_probe",
                  "Runs passl_probe's probes on made-up features, and gives its peak memory.\n");
  int64_t rows = 1'281'167;
  int64_t val_rows = 50'000;
  int64_t columns = 2048;
  int64_t classes = 1000;
  std::string device = "auto";
  command.option("rows", rows, "");
  command.option("val-rows", val_rows, "");
  command.option("columns", columns, "");
  command.option("classes", classes, "");
  command.option("device", "NAME", device, "");
  return command.run(argc, argv, [&] {
    const size_t budget = feature_budget({}, single_process());
    FeatureTable train(columns, budget);
    fill(train, rows, columns, classes, Random(1));
    FeatureTable val(columns, budget - train.bytes_in_memory());
    fill(val, val_rows, columns, classes, Random(2));
    const Stopwatch watch;
    const ProbeScores scores =
        probe_features(*make_backend(choose_device(device, Precision::fp32)), train.examples(),
                       val.examples(), classes, {}, single_process());
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return Outcome{.json = {{"peak_bytes", usage.ru_maxrss * 1024}, {"seconds", watch.seconds()}},
                   .text = fmt::format("{}\n{:.0f} s, and at most {} resident\n", to_string(scores),
                                       watch.seconds(), format_bytes(usage.ru_maxrss * 1024))};
  });
}
