// Measures the probes' work and peak memory on synthetic features, by default of ImageNet's size.

#include "jobs/probing/probe.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include "apps/command.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "jobs/launch/device.h"
#include "tests/support/confusable_features.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_bench_probe",
                  "Runs passl_probe's probes on made-up features, and gives the linear probe's\n"
                  "passes over the rows and the peak memory.\n");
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
    const auto backend = make_backend(choose_device(device, Precision::fp32));
    const size_t budget = feature_budget({}, single_process());
    FeatureTable train(columns, budget);
    test::append_confusable_features(*backend, train, rows, columns, classes, Random(1));
    FeatureTable val(columns, budget - train.bytes_in_memory());
    test::append_confusable_features(*backend, val, val_rows, columns, classes, Random(2));

    const Stopwatch watch;
    const ProbeRound round{.train = train.examples(), .val = val.examples()};
    LinearProbe::Effort effort;
    const ProbeScores scores = probe_rounds(
        *backend, {&round, 1}, classes, {}, single_process(),
        [&](const LinearProbe& linear, const ProbeRound& /*round*/) { effort = linear.effort(); });
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const int64_t peak_bytes = usage.ru_maxrss * 1024;
    return Outcome{
        .json = {{"passes", effort.passes},
                 {"final_passes", effort.final_passes},
                 {"converged", effort.converged},
                 {"objective", effort.objective},
                 {"penalty", scores.penalty},
                 {"linear_top1", scores.linear.top1()},
                 {"peak_bytes", peak_bytes},
                 {"seconds", watch.seconds()}},
        .text = fmt::format("{}\n{:.1f} passes, {:.1f} of them in the final fit, which {} at an "
                            "objective of {:.6f}\n{:.0f} s, and at most {} resident\n",
                            to_string(scores), effort.passes, effort.final_passes,
                            effort.converged ? "converged" : "stopped unconverged",
                            effort.objective, watch.seconds(), format_bytes(peak_bytes))};
  });
}
