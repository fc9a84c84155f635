// Implements jobs/comparison.h: opens the checkpoints and the data, and probes each checkpoint on
// the same images. The results are formatted in comparison_output.cpp.

#include "jobs/comparison.h"

#include <algorithm>
#include <map>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/export/source.h"
#include "jobs/launch/failures.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"
#include "jobs/probing/comparison_output.h"
#include "jobs/probing/measures.h"
#include "jobs/probing/probe.h"
#include "jobs/report/comparison_page.h"

namespace passl {
namespace {

/// The ranks meet only after each has encoded its whole shard, so one may wait long for another.
constexpr double kProbeTimeoutSeconds = 6 * 3600;

/// With more distinct images than this, a held-out fifth is precise enough, and five times cheaper.
constexpr int64_t kMostToCrossValidate = 10'000;

/// The same images, opened once for each way in which a checkpoint wants them decoded.
using DataByDecoding = std::map<Decoding, ProbeData>;

void check_request(const ComparisonRequest& request) {
  if (request.checkpoints.empty()) reject("there is no checkpoint to score. Name one.");
  if (request.holdout && (*request.holdout <= 0 || *request.holdout >= 1))
    reject("--holdout is {}, but it must be above 0 and below 1.", *request.holdout);
  if (request.folds && (*request.folds < 2 || *request.folds > 100))
    reject("--folds is {}, but it must be from 2 to 100.", *request.folds);
  if (request.folds && (!request.val.empty() || request.holdout || request.settings.sgd))
    reject("--folds cannot be combined with --val, --holdout or --sgd. Leave one of them out.");
  if (!request.files.classifier.empty() && request.checkpoints.size() > 1)
    reject("--save takes one model. Compare them first, and then name the best alone.");
  if (!request.files.classifier.empty() && !request.files.classifier.ends_with(".safetensors"))
    reject("--save is {}, but it must end in .safetensors.", request.files.classifier);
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
  return open_labelled({open_dataset(request.train, decoding), request.train},
                       open_named(request.val, decoding), request.group_column, decoding);
}

Separation separation_of(const ComparisonRequest& request) {
  Separation how{.seed = request.settings.seed,
                 .unreadable_share = request.backbone.unreadable_share};
  if (request.holdout) {
    how.holdout = *request.holdout;
  } else if (request.folds) {
    how.folds = *request.folds;
  } else if (!request.settings.sgd) {
    how.folds = 5;
    how.most_in_folds = kMostToCrossValidate;
  }
  return how;
}

/// Returns the request's settings, with fractions for the report's curve if it names none.
ProbeSettings settings_of(const ComparisonRequest& request, const ProbeData& data) {
  ProbeSettings settings = request.settings;
  if (request.files.report.empty() || !settings.fractions.empty()) return settings;
  for (const double fraction : {0.01, 0.03, 0.1, 0.3}) {
    if (fraction * static_cast<double>(data.train.labels.size()) >=
        static_cast<double>(data.classes))
      settings.fractions.push_back(fraction);
  }
  return settings;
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
    same.train.images = other.train.select(separated.train.indices).images;
    same.val.images =
        (other.val.images ? other.val : other.train).select(separated.val.indices).images;
    same.train.contents.clear();
    same.val.contents.clear();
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
      reject("{} is named twice. Give each output a file of its own.", path);
    claimed.push_back(path);
    return path;
  };
  const ComparisonFiles& files = request.files;
  return {.scores = claim(files.scores, OutputKind::scores, "--csv"),
          .confusion = claim(files.confusion, OutputKind::confusion, "--confusion"),
          .predictions = claim(files.predictions, OutputKind::predictions, "--predictions"),
          .report = claim(files.report, OutputKind::comparison_page, "--report"),
          .classifier = claim(files.classifier, OutputKind::classifier, "--save")};
}

std::unique_ptr<FeatureExtractor> load_on_all_ranks(const SavedBackbone& backbone,
                                                    ProcessGroup& process_group) {
  std::unique_ptr<FeatureExtractor> extractor;
  process_group.run_and_share_errors("the reading of the weights", [&] {
    extractor = std::make_unique<FeatureExtractor>(backbone, process_group);
  });
  require_same_on_all_ranks(process_group, fmt::format("the weights {}", backbone.fingerprint()),
                            "Name a checkpoint that no run is writing.");
  return extractor;
}

/// Scores every backbone on the same images. If one cannot read some of them, those are removed
/// from `separated` and the comparison starts again. If there is a `head`, it gets the first
/// backbone's classifier.
std::vector<CheckpointScores> score_all(const std::vector<SavedBackbone>& backbones,
                                        DataByDecoding& separated, const ProbeSettings& settings,
                                        LinearHead* head, ProcessGroup& process_group) {
  std::vector<CheckpointScores> rows;
  while (rows.size() < backbones.size()) {
    const SavedBackbone& backbone = backbones[rows.size()];
    CheckpointScores row{.checkpoint = backbone.request().checkpoint,
                         .untrained = backbone.request().untrained,
                         .is_pretrained_start = backbone.is_pretrained_start()};
    if (backbones.size() > 1) console::say("probing " + display_name(row));
    const std::unique_ptr<FeatureExtractor> extractor = load_on_all_ranks(backbone, process_group);
    Probing probing(*extractor, separated.at(backbone.decoding()), settings);
    const ImagesBySide& unreadable = probing.unreadable();
    const int64_t lost = std::ssize(unreadable.train) + std::ssize(unreadable.val);
    if (lost > 0 && backbones.size() > 1) {
      console::warn(fmt::format("all the models leave out {} that {} cannot read",
                                counted(lost, "image"), display_name(row)));
      for (auto& [decoding, data] : separated) data = without(data, unreadable);
      rows.clear();
      continue;
    }
    row.scores = probing.score(rows.empty() ? head : nullptr);
    row.measures = measures_of(row.scores, rows.empty() ? nullptr : &rows.front().scores);
    row.scores.linear.probabilities = std::vector<double>();  // Only AUROC needs so much memory.
    rows.push_back(std::move(row));
  }
  return rows;
}

void write_report(const Comparison& comparison, const std::vector<SavedBackbone>& backbones,
                  const DataByDecoding& separated, const std::string& path) {
  const auto picture = [&](size_t row, int64_t sample) {
    return picture_as_seen(*separated.at(backbones[row].decoding()).val.images, sample,
                           backbones[row].card().preprocess);
  };
  write_atomically(path, comparison_page(comparison, picture));
}

}  // namespace

Comparison compare_checkpoints(const ComparisonRequest& request) {
  return compare_checkpoints(request, single_process());
}

Comparison compare_checkpoints(const ComparisonRequest& request, ProcessGroup& process_group) {
  Comparison comparison;
  ComparisonFiles files;
  std::vector<SavedBackbone> backbones;
  DataByDecoding separated;
  LinearHead head;
  process_group.set_timeout(kProbeTimeoutSeconds);
  or_abandon(process_group, [&] {
    ProbeData data;
    process_group.run_and_share_errors("the opening of the data", [&] {
      check_request(request);
      backbones = open_backbones(request);
      data = open_sides(request, backbones.front().decoding());
      for (SavedBackbone& backbone : backbones) backbone = backbone.fitted_to(*data.train.images);
      if (process_group.is_rank_zero()) files = claim_files(request, data);
      if (!files.classifier.empty())
        refuse_if_model(files.classifier, backbones.front().files(), "--save");
    });
    check_ranks_agree(data, process_group);
    warn_of(data.set_aside.omissions.sentences());

    process_group.run_and_share_errors("the comparison of the images", [&] {
      separated = open_for_each(
          backbones, separate_sides(data, separation_of(request), process_group), request);
    });
    comparison.class_names = data.class_names;
    const ProbeData& sides = separated.at(backbones.front().decoding());
    if (sides.is_cross_validated()) {
      console::say("there is no --val, so the images are cross-validated");
    } else if (request.val.empty()) {
      console::say(fmt::format("there is no --val, so {} of the images are held out",
                               sides.val.images->size()));
    } else if (!request.group_column.empty() && sides.set_aside.overlap > 0) {
      console::warn(fmt::format("leaving out {} of --train, whose groups --val has too",
                                counted(sides.set_aside.overlap, "image")));
    }
    comparison.checkpoints =
        score_all(backbones, separated, settings_of(request, sides),
                  request.files.classifier.empty() ? nullptr : &head, process_group);
  });
  write_csv_files(comparison, separated.at(backbones.front().decoding()).val, files);
  if (!files.report.empty()) write_report(comparison, backbones, separated, files.report);
  if (!files.classifier.empty()) {
    ExportSource(backbones.front())
        .save(files.classifier, Classifier{comparison.class_names, std::move(head)});
    console::say("the classifier is in " + files.classifier);
  }
  return comparison;
}

}  // namespace passl
