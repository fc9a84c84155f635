// What a user does, with the real programs and from image files.

#include <algorithm>
#include <cmath>
#include <thread>

#include "core/support/error.h"
#include "core/support/files.h"
#include "tests/checks/numbers.h"
#include "tests/gpu_check/images.h"
#include "tests/gpu_check/resnet50.h"

namespace passl::test {
namespace {

namespace fs = std::filesystem;

/// Prints the verdict, and returns it.
template <class... Args>
bool verdict(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  fmt::print("{} {}\n", holds ? "ok:" : "FAULT:", fmt::format(format, std::forward<Args>(args)...));
  return holds;
}

Values column(std::span<const Metrics> steps, const std::string& key) {
  Values values;
  for (const Metrics& step : steps) values.push_back(step.contains(key) ? step.at(key) : NAN);
  return values;
}

double median(Values values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

Values npy_values(const fs::path& file) {
  const std::string bytes = read_file(file);
  return decode(std::as_bytes(std::span(bytes).subspan(bytes.find('\n', 10) + 1)), DType::f32);
}

/// A labelled set of small images, and the commands that use it.
class Job {
 public:
  explicit Job(const Site& site)
      : site_(site),
        batch_(site.pick(64, 32, 16)),
        queue_(site.pick(256, 32, 16)),
        train_(images("train", site.pick(2048, 256, 32))),
        val_(images("val", site.pick(512, 128, 16))) {}

  /// On a GPU, the backbone is the recipes' own. Further words continue the -o list.
  Words training(const std::string& config, const std::string& run) const {
    return Words{"passl_train", "--config", config,          "--data",
                 train_,        "--output", site_.work / run} +
           Words{"-o", "device=" + device(), "log_every=1",
                 fmt::format("backbone.width={}", site_.pick(64, 8, 4)),
                 fmt::format("batch_size={}", batch_)};
  }

  Metrics run(const Words& words, const char* cache = "cache") const {
    return Command(words, site_.work, cache).finish();
  }

  /// A run this short needs a higher rate, and the doubles have time only to learn colours.
  Words moco(const std::string& run) const {
    return training("moco.yaml", run) +
           Words{"checkpoint_every=10", fmt::format("method.queue_size={}", queue_)} +
           site_.pick<Words>({"epochs=20", "optimizer.lr=0.03", "schedule.warmup_epochs=2",
                              "backbone.zero_init_residual=true"},
                             {"epochs=25", "optimizer.lr=0.015"},
                             {"epochs=45", "optimizer.lr=0.03", "backbone.zero_init_residual=true",
                              "data.augment.color_jitter.p=0.1", "data.augment.grayscale.p=0"});
  }

  /// A network that cannot tell images apart has a loss of log(1 + queue).
  bool learns() const {
    run(moco("whole") + Words{"--resume"});
    const std::vector<Metrics> steps = logged_steps(site_.work / "whole");
    const double last = median(column(std::span(steps).last(steps.size() / 4), "loss"));
    const double chance = std::log(1.0 + queue_);
    return verdict(last < chance - 0.4, "the loss ends at {:.2f}, where chance is {:.2f}", last,
                   chance);
  }

  /// Takes the run's first steps twice: undisturbed, and with a kill amid them.
  bool resumes() const {
    const Words early{fmt::format("max_steps={}", site_.pick(100, 100, 20))};
    run(moco("whole") + early);
    const fs::path whole = site_.work / "whole";
    const fs::path killed = site_.work / "killed";
    {
      const Command doomed(moco("killed") + early, site_.work);
      // Some steps past a checkpoint, so that there are lines of metrics to take back.
      while (doomed.is_running() &&
             (!is_there(killed / "last.safetensors") || logged_steps(killed).size() <= 12))
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    const size_t reached = logged_steps(killed).size();
    if (!verdict(reached > 12 && reached < logged_steps(whole).size(), "SIGKILL came after step {}",
                 reached))
      return false;
    // As on another machine of the same kind, only the run's folder knows cuDNN's engines.
    run(moco("killed") + early + Words{"--resume"}, "empty-cache");
    return verdict(
        read_file(killed / "last.safetensors") == read_file(whole / "last.safetensors") &&
            distance(column(logged_steps(killed), "loss"), column(logged_steps(whole), "loss")) ==
                0,
        "the resumed run has the bits of the undisturbed one, in its state and every loss");
  }

  bool probes() const {
    const Words probe{"passl_probe", "--checkpoint", site_.work / "whole", "--train", train_,
                      "--val",       val_,           "--device",           device()};
    const Metrics trained = run(probe);
    const double top1 = trained.at("linear_top1");
    const double chance = 100.0 / kTextures;
    if (site_.scale == Scale::tiny)  // 16 images are too few to judge the backbone by
      return verdict(top1 >= 0, "the probe scores {:.1f}%", top1);
    const Metrics untrained = run(probe + Words{"--untrained"});
    return verdict(
        top1 > 2 * chance && trained.at("knn_top1") > std::min(untrained.at("knn_top1") + 10, 90.0),
        "linear {:.1f}% and kNN {:.1f}%; untrained {:.1f}% and {:.1f}%; chance {:.0f}%", top1,
        trained.at("knn_top1"), untrained.at("linear_top1"), untrained.at("knn_top1"), chance);
  }

  bool exports() const {
    for (const std::string format : {"safetensors", "onnx"}) {
      run({"passl_export", "--checkpoint", site_.work / "whole", "--format", format, "--output",
           site_.work / "exports" / ("backbone." + format)});
    }
    const auto features = [&](const fs::path& checkpoint, const std::string& on) {
      const fs::path file = site_.work / "features.npy";
      run({"passl_embed", "--checkpoint", checkpoint, "--data", val_, "--output", file, "--device",
           on});
      return npy_values(file);
    };
    const double error =
        relative_error(features(site_.work / "whole", device()),
                       features(site_.work / "exports/backbone.safetensors", "cpu"));
    return verdict(error < 1e-4 && is_there(site_.work / "exports/backbone.onnx"),
                   "the export's features on the CPU are within {:.1e} of the run's on {}", error,
                   device());
  }

 private:
  fs::path images(const char* name, int count) const {
    const int side = site_.pick(96, 24, 6);
    return generate_images(site_.work / name, count, {side, side}, site_.pick(8, 8, 80));
  }
  std::string device() const {
    return site_.gpu ? fmt::format("cuda:{}", site_.gpu->index) : "cpu";
  }

  const Site& site_;
  int batch_;
  int queue_;
  fs::path train_;
  fs::path val_;
};

}  // namespace

bool check_job(const Site& site) {
  const Job job(site);
  // Each is tried whatever the ones before it found.
  const std::array verdicts{job.resumes(), job.learns(), job.probes(), job.exports()};
  return std::ranges::count(verdicts, false) == 0;
}

bool check_methods(const Site& site) {
  constexpr int kSteps = 4;
  const Job job(site);
  bool passed = true;
  // The machine may have no network, so an untrained backbone of ours serves as the teacher.
  const fs::path teacher = site.work / "teacher";
  job.run(job.training("moco.yaml", "teacher") + Words{"max_steps=0", "report=false"});
  const Words offline{"method.teacher=" + teacher.string(), "pretrained=null"};
  for (const std::string& method : method_names()) {
    try {
      const Metrics result = job.run(job.training(method + ".yaml", method) +
                                     (method == "distill" ? offline : Words{}) +
                                     Words{fmt::format("max_steps={}", kSteps), "report=false"});
      const double skipped = result.at("skipped_steps");
      // fp16 may lose a step or two while it finds its loss scale.
      passed &= verdict(result.at("steps") == kSteps && result.contains("loss") &&
                            skipped <= (site.precision() == Precision::fp16 ? 2 : 0),
                        "{} took {} steps, and skipped {}", method, result.at("steps"), skipped);
    } catch (const std::runtime_error& error) {
      passed = verdict(false, "{}: {}", method, error.what());
    }
    fs::remove_all(site.work / method);
  }
  fs::remove_all(teacher);
  return passed;
}

bool time_run(const Site& site) {
  const Resnet50Moco work(site);
  const int steps = site.pick(80, 6, 4);
  const fs::path run = site.work / "timed";
  // A queue may not be longer than the data set, so the files are listed many times over.
  const fs::path list = site.work / "photos.txt";
  const auto photos = open_dataset(fs::absolute(photos_for(site)), {});
  std::string lines;
  for (int64_t i = 0; i < 1024 * work.width; ++i) lines += photos->name(i % photos->size()) + "\n";
  write_atomically(list, lines);
  Command(
      Words{"passl_train", "--config", Resnet50Moco::kConfig, "--data", list, "--output", run, "-o",
            "log_every=1", "report=false", "data.cache=false", fmt::format("max_steps={}", steps)} +
          work.overrides(),
      site.work)
      .finish();
  const std::vector<Metrics> all = logged_steps(run);
  const auto warm = std::span(all).subspan(steps / 4);
  double seconds = 0;
  double waited = 0;
  for (const Metrics& step : warm) {
    seconds += step.at("compute_seconds") + step.at("wait_seconds");
    waited += step.at("wait_seconds");
  }
  fmt::print(
      "from JPEG files: {:.1f} images/s, with {:.0f}% of the time spent waiting for the loader\n",
      static_cast<double>(warm.size() * work.batch) / seconds, 100 * waited / seconds);
  return true;
}

}  // namespace passl::test
