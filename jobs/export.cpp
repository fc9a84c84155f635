#include "jobs/export.h"

#include <algorithm>
#include <array>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"
#include "jobs/output/json.h"
#include "jobs/output/outputs.h"
#include "jobs/training/setup/run_folder.h"
#include "weights/export/onnx.h"
#include "weights/export/pickles.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

constexpr int kOnnxVersion = 1;  // of our inputs, outputs and metadata

/// A checkpoint's backbone, on the host.
struct Source {
  explicit Source(const std::string& path)
      : checkpoint(find_checkpoint(path)),
        card(model_card(checkpoint)),
        backend(make_cpu_backend()) {
    const Variable& input =
        trace.variables.declare("images", card.backbone.input_type(1), Region::exchange);
    card.backbone(Scope(trace, Role::frozen), trace.graph.read(input));
    store = std::make_unique<Store>(*backend, trace.variables);
    checkpoint.restore(*store);
  }

  std::vector<TensorToWrite> tensors() const { return backbone_tensors(*store, checkpoint.step()); }

  Checkpoint checkpoint;
  ModelCard card;
  std::unique_ptr<Backend> backend;
  Trace trace{Precision::fp32};
  std::unique_ptr<Store> store;
  Metadata metadata = model_metadata(checkpoint);
};

/// Nothing unless the checkpoint's preprocessing is a centre crop, after at most one resize.
std::optional<OnnxPreprocessing> usual_preprocessing(const Source& source) {
  const Setting saved = parse_json(source.metadata.at("preprocessing"));
  const std::list<Setting>& stages = saved.child("preprocess")->children;
  const auto is = [](const Setting& stage, const char* name) {
    return stage.child("name")->value == name;
  };
  const bool resizes = stages.size() == 2 && is(stages.front(), "resize");
  if (!is(stages.back(), "center_crop") || (stages.size() > 1 && !resizes)) return std::nullopt;
  OnnxPreprocessing result;
  if (const std::optional<Interval> range = source.card.preprocess.pixels().range)
    result.range = {range->low, range->high};
  if (!resizes) return result;
  const Setting& size = *stages.front().child("size");
  const bool is_pair = size.kind == Setting::list;
  result.resize = {std::stoll((is_pair ? size.children.front() : size).value),
                   std::stoll((is_pair ? size.children.back() : size).value)};
  result.is_bicubic = stages.front().child("interpolation")->value == "bicubic";
  return result;
}

std::string timm_config(const Source& source, const fs::path& weights) {
  const Backbone& backbone = source.card.backbone;
  const Extents input(backbone.input_type(1));
  const OnnxPreprocessing how = usual_preprocessing(source).value_or(OnnxPreprocessing{});
  const auto resized = static_cast<double>(how.resize ? how.resize->at(0) : input.height);
  JsonObject data;
  data.integers("input_size", {input.channels, input.height, input.width})
      .text("interpolation", how.is_bicubic ? "bicubic" : "bilinear")
      // timm floors size / crop_pct, which must not fall just short of a whole number.
      .number("crop_pct", static_cast<double>(input.height) / (resized + 1e-9))
      .text("crop_mode", "center")
      .numbers("mean", backbone.normalization.mean)
      .numbers("std", backbone.normalization.deviation)
      .integer("num_classes", 0)
      .text("classifier", "fc");
  // With this name, some versions of timm take the weights for RGB ones and adapt them to the
  // channels.
  if (input.channels == kImageChannels) data.text("first_conv", "conv1");
  return JsonObject()
             .text("architecture", backbone.name)
             .integer("num_classes", 0)
             .integer("num_features", backbone.feature_count())
             .object("model_args", JsonObject().integer("in_chans", input.channels))
             .object("pretrained_cfg", data)
             .object("passl",
                     JsonObject().integer("format_version", 1).text("weights", weights.filename()))
             .str() +
         "\n";
}

/// Why that file is not to be written, if it is not.
std::string obstacle_to_config(const Source& source, const fs::path& config,
                               const fs::path& weights) {
  const Backbone& backbone = source.card.backbone;
  if (backbone.stem != Stem::imagenet || backbone.width != 64)
    return "timm's ResNets have the imagenet stem and a width of 64. ONNX takes any backbone";
  if (!is_there(config)) return "";
  const Setting earlier = parse_json(read_file(config));
  const Setting* owner = earlier.find("passl.weights");
  const bool is_free = owner != nullptr && (owner->value == weights.filename() ||
                                            !is_there(config.parent_path() / owner->value));
  return is_free ? ""
                 : fmt::format("{} belongs to another model. Export into a folder of its own",
                               config.string());
}

void export_safetensors(const Source& source, bool /*with_preprocessing*/, ExportSummary& summary) {
  const fs::path config = fs::path(summary.output).replace_filename("config.json");
  const std::string obstacle = obstacle_to_config(source, config, summary.output);
  save_backbone(summary.output, *source.store, source.checkpoint.step(), source.metadata);
  if (!obstacle.empty()) {
    console::warn(fmt::format("there is no config for timm, because {}", obstacle));
    const Setting stale = parse_json(is_there(config) ? read_file(config) : "");
    const Setting* owner = stale.find("passl.weights");
    if (owner != nullptr && owner->value == fs::path(summary.output).filename()) fs::remove(config);
    return;
  }
  write_atomically(config, timm_config(source, summary.output));
  summary.config = config;
  if (!usual_preprocessing(source).value_or(OnnxPreprocessing{}).resize)
    console::warn(
        "timm's transform resizes and then crops, which this checkpoint's data.preprocess does "
        "not");
  summary.advice = fmt::format(
      "timm.create_model({}, pretrained=True)",
      to_json({Setting::text, fmt::format("local-dir:{}", config.parent_path().string())}));
}

void export_onnx(const Source& source, bool with_preprocessing, ExportSummary& summary) {
  const std::optional<OnnxPreprocessing> preprocessing =
      with_preprocessing ? usual_preprocessing(source) : std::nullopt;
  if (with_preprocessing && !preprocessing) {
    reject(
        "--preprocess knows resize and center_crop, but the data.preprocess of {} has more. Leave "
        "it out.",
        source.checkpoint.path().string());
  }
  Metadata metadata = source.metadata;
  metadata["format_version"] = std::to_string(kOnnxVersion);
  write_atomically(summary.output,
                   to_onnx(source.card.backbone, source.tensors(), preprocessing, metadata));
  summary.advice =
      !with_preprocessing
          ? "`images` is normalised float32 [batch, channels, height, width]"
          : fmt::format("`images` is decoded {} [batch, height, width, channels], of any size",
                        source.card.backbone.takes_floats ? "float32" : "uint8");
}

void export_detectron2(const Source& source, bool /*with_preprocessing*/, ExportSummary& summary) {
  const Backbone& backbone = source.card.backbone;
  write_detectron2(summary.output, source.tensors());
  const auto scaled = [&](const std::vector<double>& values) {
    std::vector<std::string> words;
    words.reserve(values.size());
    for (const double value : values)
      words.push_back(fmt::format("{:g}", value * (backbone.takes_floats ? 1 : 255)));
    return join(words);
  };
  summary.advice = fmt::format(
      "INPUT: {{FORMAT: RGB}}\nMODEL:\n  WEIGHTS: {}\n  PIXEL_MEAN: [{}]\n  PIXEL_STD: [{}]\n"
      "  RESNETS: {{DEPTH: {}, STRIDE_IN_1X1: false, STEM_OUT_CHANNELS: {}, WIDTH_PER_GROUP: {}, "
      "RES2_OUT_CHANNELS: {}}}",
      to_json({Setting::text, summary.output}), scaled(backbone.normalization.mean),
      scaled(backbone.normalization.deviation),
      backbone.name.substr(std::string_view("resnet").size()), backbone.width, backbone.width,
      backbone.feature_count() / 8);
  if (backbone.stem != Stem::imagenet)
    console::warn("Detectron2's ResNet has the imagenet stem, and this one has not");
}

void export_paddle(const Source& source, bool /*with_preprocessing*/, ExportSummary& summary) {
  write_paddle(summary.output, source.tensors());
  if (source.card.backbone.stem != Stem::imagenet || source.card.backbone.width != 64)
    console::warn(
        "Paddle's ResNet has the imagenet stem and a width of 64, so it must be changed to match");
}

struct Format {
  std::string_view name;
  std::string_view ending;
  OutputKind kind;
  void (*write)(const Source&, bool with_preprocessing, ExportSummary&);
};

constexpr std::array<Format, 4> kFormats{
    {{"safetensors", ".safetensors", OutputKind::backbone, export_safetensors},
     {"onnx", ".onnx", OutputKind::onnx, export_onnx},
     {"detectron2", ".pkl", OutputKind::pickle, export_detectron2},
     {"paddle", ".pdparams", OutputKind::pickle, export_paddle}}};

const Format& choose_format(const ExportRequest& request) {
  for (const Format& format : kFormats) {
    if (request.format.empty() ? request.output.ends_with(format.ending)
                               : request.format == format.name)
      return format;
  }
  reject("--format is {}, but it must be one of: {}.",
         request.format.empty() ? "missing" : request.format, join(names_in(kFormats)));
}

}  // namespace

ExportSummary export_backbone(const ExportRequest& request) {
  const Format& format = choose_format(request);
  if (request.with_preprocessing && format.name != "onnx")
    reject("--preprocess is only for --format onnx. Leave it out.");
  const Source source(request.checkpoint);
  const fs::path output = fs::absolute(expand_home(request.output));
  const RunFolder beside(output.parent_path());
  if (is_same_file(output, source.checkpoint.path()) || is_same_file(output, beside.state()) ||
      (beside.has_state() && (output == beside.backbone() || output == beside.start() ||
                              output == beside.config() || output == beside.metrics()))) {
    reject("--output is {}, which is a checkpoint or belongs to a run. Choose another name.",
           request.output);
  }
  ExportSummary summary{std::string(format.name), claim_output(request.output, format.kind)};
  format.write(source, request.with_preprocessing, summary);
  if (output.extension() != format.ending)
    console::warn(fmt::format("loaders expect such a file to end in {}", format.ending));
  return summary;
}

}  // namespace passl
