// The command line of passl_train. The work is in jobs/training/.
#include "apps/backbone_flags.h"
#include "apps/ranks.h"
#include "jobs/training/job.h"
#include "jobs/training/summary_json.h"
#include "recipe/yaml.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_train", R"(Trains a backbone on unlabelled images.

  passl_train --config moco.yaml --data ~/photos --output runs/photos -o epochs=100
  passl_train --config simclr.yaml --data ~/photos --nproc 8 -o batch_size=4096
  passl_train --resume runs/photos

Exit status: 0 done; 1 the run failed; 2 wrong input, and nothing was changed;
75 stopped by a signal after saving, so run it again with --resume.
)");
  command.describe_build();
  TrainRequest request;
  command.option("config,config-file,c", "FILE", request.config,
                 "a recipe file, ours or PASSL's, or a bundled one such as moco.yaml");
  command.paths("data", request.data,
                "folders of images, lists, archives, a pack, IDX or CIFAR files, or synthetic");
  command.option("output", "DIR", request.output, "the run's folder");
  command.option("override,o", "KEY=VALUE", request.overrides,
                 "set a recipe key, as in -o optimizer.lr=0.1; may be repeated");
  command.option("resume", "PATH", request.start.resume,
                 "continue from FILE; bare, continue the run in the output folder, or start it");
  command.option("pretrained", "MODEL", request.start.pretrained,
                 "start from this backbone: a run, a file or folder of weights, or hf:OWNER/NAME");
  command.option("load", "MODEL", request.start.load,
                 "start from this whole model, heads included");
  command.flag("evaluate-only", request.mode.evaluate_only,
               "score the weights on data.val; train nothing");
  command.option("val-interval", request.passl_flags.val_interval, "epochs between validations");
  command.flag("no-cuda", request.passl_flags.no_cuda, "the same as -o device=cpu");
  command.flag("dry-run", request.mode.dry_run,
               "print the resolved recipe, batch layout and memory; train nothing");
  command.option("devices", request.mode.devices,
                 "with --dry-run, list the layouts for this many devices, and say which fit");
  std::optional<int64_t> device_gb;
  command.option("device-memory", device_gb, "take those devices to be GPUs of this many GB");
  command.flag("profile", request.mode.profiles,
               "time each operation, and write trace.json for Perfetto; use with -o max_steps=5");
  add_hint_flags(command, request.hints);
  Ranks ranks(command, OnSignal::save_and_stop);
  return ranks.run(argc, argv, [&](ProcessGroup& process_group) {
    request.mode.device_gb = static_cast<double>(device_gb.value_or(0));
    const TrainSummary summary = train(request, process_group);
    Outcome outcome{.json = json_of(summary)};
    if (summary.interrupted) outcome.status = kExitInterrupted;
    if (request.mode.dry_run) {
      outcome.json["recipe"] = json_of(summary.recipe);
      outcome.text = to_yaml(summary.recipe);
    }
    return outcome;
  });
}
