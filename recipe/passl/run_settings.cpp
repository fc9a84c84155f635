#include "recipe/passl/run_settings.h"

#include <algorithm>
#include <filesystem>

namespace passl {

void translate_run(Options& section, Translation& out) {
  const int64_t epochs = required_count(section, "epochs");
  out.scale.epochs = std::max(1.0, out.overridden_or("epochs", static_cast<double>(epochs)));
  out.set("epochs", "{}", epochs);
  const int64_t seed = section.integer("seed", kNonNegative, {0});
  out.set("seed", "{}", seed);
  if (seed == 0) out.add_departure("seed 0 is a seed like any other, so the run repeats");

  const std::filesystem::path folder = section.text("output_dir");
  out.set_text("output_dir",
               (folder.empty() ? "output_dir" : folder) / std::filesystem::path(out.name()).stem());

  // Paddle's gpu:N is our cuda:N. Our own reader refuses any name that neither of us knows.
  const std::string device = section.text(
      "device", [](const std::string& given) { return given.empty() ? "gpu" : given; });
  const std::string ours = device.starts_with("gpu:") ? "cuda" + device.substr(3) : device;
  out.set_text("device", device == "gpu" ? "auto" : ours);
  if (device == "gpu") out.add_departure("where there is no GPU, the CPU is used");
}

void set_precision(bool is_mixed, const char* mixing_key, Translation& out) {
  out.set("precision", "{}", is_mixed ? "auto" : "fp32");
  if (is_mixed)
    out.add_departure("{} means bf16 where the device has it, and fp16 only on older GPUs",
                      mixing_key);
}

void set_batch(const PasslBatch& batch, Translation& out) {
  out.set("batch_size", "{}", batch.images);
  if (!out.model.is_frozen && out.model.vit_depth == 0)
    out.set("bn_group_size", "{}", batch.in_one_pass);
  out.scale.batch = static_cast<int64_t>(
      std::clamp(out.overridden_or("batch_size", static_cast<double>(batch.images)), 1.0, 1e9));
  if (out.scale.batch == batch.images)
    out.add_departure("the batch is {} on any number of ranks: {}", batch.images, batch.formula);
}

void translate_sampling(Options& sampler, bool usual, Translation& out) {
  if (!sampler.flag("shuffle", {usual})) out.add_departure("the images are shuffled");
  if (!sampler.flag("drop_last", {usual}))
    out.add_departure("each epoch leaves out the images that fill no whole batch");
}

void ignore_loader_keys(Options& loader) {
  ignore_keys(loader, {"loader", "num_workers"},
              "data.threads loads the images, with a thread for each core");
}

void report_synchronised_norm(Translation& out) {
  if (out.overridden("bn_group_size") != nullptr) return;
  out.add_departure(
      "the backbone's batch-norm is not synchronised, so that the run fits one GPU. Raise "
      "bn_group_size to the batch for that");
}

}  // namespace passl
