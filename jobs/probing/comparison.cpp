// Implements jobs/comparison.h: opens the checkpoints and the data, and probes each checkpoint on
// the same images. The results are formatted in comparison_output.cpp.

#include "jobs/comparison.h"

#include <algorithm>
#include <map>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/launch/failures.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"
#include "jobs/probing/comparison_output.h"
#include "jobs/probing/probe.h"

namespace passl {
namespace {

/// The ranks meet only after each has encoded its whole shard, so one may wait long for another.
constexpr double kProbeTimeoutSeconds = 6 * 3600;

/// The same images, opened once for each way in which a checkpoint wants them decoded.
using DataByDecoding = std::map<Decoding, ProbeData>;

void check_request(const ComparisonRequest& request) {
  if (request.checkpoints.empty()) reject("there is no checkpoint to score. Name one.");
  if (request.holdout >= 1) reject("--holdout is {}, but it must be below 1.", request.holdout);
  for (const double fraction : request.settings.fractions) {
    if (fraction > 1)
      reject("--fractions has {}, but 1 is all of the labels. Write 10% as 0.1.", fraction);
  }
}

/// Opens every checkpoint at the start, so that a bad one is refused before any work is done.
std::vector<SavedBackbone> open_backbones(const ComparisonRequest& request) {
  std::vector<SavedBackbone> backbones;
  BackboneRequest each = request.backbone;
  for (const std::string& checkpoint : request.checkpoints) {
    each.checkpoint = checkpoint;
    backbones.emplace_back(each);
  }
  if (request.with_untrained) backbones.push_back(backbones.front().untrained());
  return backbones;
}

ProbeData open_sides(const ComparisonRequest& request, const Decoding& decoding) {
  return open_labelled(open_dataset(request.train, decoding), request.train, request.val, decoding);
}

void check_ranks_agree(const ProbeData& data, ProcessGroup& process_group) {
  const auto describe = [](const LabelledData& side) {
    return side.images ? fmt::format("{} images with the fingerprint {:016x}", side.images->size(),
                                     side.images->fingerprint())
                       : "no --val";
  };
  require_same_on_all_ranks(process_group,
                            fmt::format("{} and {}, in {} classes", describe(data.train),
                                        describe(data.val), data.classes),
                            "Give every rank the same data.");
}

/// `separated` was opened for the first backbone. A backbone that decodes JPEG files at another
/// size gets the data opened again, with the very same images selected on each side.
DataByDecoding open_for_each(const std::vector<SavedBackbone>& backbones,
                             const ProbeData& separated, const ComparisonRequest& request) {
  DataByDecoding opened{{backbones.front().decoding(), separated}};
  for (const SavedBackbone& backbone : backbones) {
    const auto [place, is_new] = opened.try_emplace(backbone.decoding(), separated);
    if (!is_new) continue;
    const ProbeData other = open_sides(request, backbone.decoding());
    ProbeData& same = place->second;
    same.train = other.train.select(separated.train.indices);
    same.val = (other.val.images ? other.val : other.train).select(separated.val.indices);
  }
  return opened;
}

/// Returns the absolute paths of the files. Refuses any that the job must not overwrite.
ComparisonFiles claim_files(const ComparisonRequest& request, const ProbeData& data) {
  std::vector<std::string> claimed;
  const auto claim = [&](const std::string& given, OutputKind kind, const char* flag) {
    if (given.empty()) return given;
    std::string path = claim_output(given, kind, flag);
    refuse_if_input(path, request.train + kPathSeparator + request.val, *data.train.images);
    if (std::ranges::count(claimed, path) > 0)
      reject("{} is named twice. Give each table a file of its own.", path);
    claimed.push_back(path);
    return path;
  };
  const ComparisonFiles& files = request.files;
  return {.scores = claim(files.scores, OutputKind::scores, "--csv"),
          .confusion = claim(files.confusion, OutputKind::confusion, "--confusion"),
          .predictions = claim(files.predictions, OutputKind::predictions, "--predictions")};
}

ProbeScores probe_on_all_ranks(const SavedBackbone& backbone, const ProbeData& data,
                               const ProbeSettings& settings, ProcessGroup& process_group) {
  std::unique_ptr<FeatureExtractor> extractor;
  process_group.run_and_share_errors("the reading of the weights", [&] {
    extractor = std::make_unique<FeatureExtractor>(backbone, process_group);
  });
  require_same_on_all_ranks(
      process_group, fmt::format("the weights {}", backbone.checkpoint().metadata("checksum")),
      "Name a checkpoint that no run is writing.");
  return probe(*extractor, data, settings);
}

}  // namespace

Comparison compare_checkpoints(const ComparisonRequest& request) {
  return compare_checkpoints(request, single_process());
}

Comparison compare_checkpoints(const ComparisonRequest& request, ProcessGroup& process_group) {
  Comparison comparison;
  ComparisonFiles files;
  std::shared_ptr<const Dataset> val_images;
  process_group.set_timeout(kProbeTimeoutSeconds);
  or_abandon(process_group, [&] {
    std::vector<SavedBackbone> backbones;
    ProbeData data;
    process_group.run_and_share_errors("the opening of the data", [&] {
      check_request(request);
      backbones = open_backbones(request);
      data = open_sides(request, backbones.front().decoding());
      if (process_group.is_rank_zero()) files = claim_files(request, data);
    });
    check_ranks_agree(data, process_group);
    warn_of(data.set_aside.omissions.sentences());

    DataByDecoding separated;
    process_group.run_and_share_errors("the comparison of the images", [&] {
      const Separation how{.holdout = request.holdout,
                           .seed = request.settings.seed,
                           .unreadable_share = request.backbone.unreadable_share};
      separated = open_for_each(backbones, separate_sides(data, how, process_group), request);
    });
    comparison.class_names = data.class_names;
    val_images = separated.at(backbones.front().decoding()).val.images;
    if (request.val.empty()) {
      console::say(
          fmt::format("there is no --val, so {} of the images are held out", val_images->size()));
    }

    for (const SavedBackbone& backbone : backbones) {
      CheckpointScores row{.checkpoint = backbone.request().checkpoint,
                           .untrained = backbone.request().untrained,
                           .is_pretrained_start = backbone.is_pretrained_start()};
      if (backbones.size() > 1) console::say("probing " + display_name(row));
      row.scores = probe_on_all_ranks(backbone, separated.at(backbone.decoding()), request.settings,
                                      process_group);
      comparison.checkpoints.push_back(std::move(row));
    }
  });
  write_csv_files(comparison, *val_images, files);
  return comparison;
}

}  // namespace passl
