#pragma once

#include "jobs/inference/feature_extractor.h"
#include "jobs/probing/fitting.h"
#include "jobs/probing/overlap.h"
#include "jobs/probing/probe_scores.h"
#include "jobs/probing/probe_settings.h"
#include "jobs/probing/side_features.h"

/// Scores one frozen backbone: extracts the features of labelled images, and fits probes to them.
namespace passl {

class SgdProtocol;

/// A backbone's features of both sides, ready to be scored. All ranks of the extractor's process
/// group must make the same calls, and all get the scores.
class Probing {
 public:
  /// Extracts the features. `data` must have been through `separate_sides`. All arguments must
  /// outlive this object.
  Probing(FeatureExtractor& extractor, const ProbeData& data, const ProbeSettings& settings);
  Probing(const Probing&) = delete;
  Probing& operator=(const Probing&) = delete;
  ~Probing();

  /// The images that gave no features. `separate_sides` has removed those that do not decode, but
  /// an image's channels or values may still not suit the model.
  const ImagesBySide& unreadable() const { return unreadable_; }

  /// If there is a `head`, it gets the linear probe, calibrated on the scored images. After a
  /// cross-validation, that is a probe which is fitted to all the images.
  ProbeScores score(LinearHead* head = nullptr);

 private:
  /// Appends the side's features to `sides_`, and returns the images that gave none.
  std::vector<int64_t> extract(const LabelledData& side, size_t budget_bytes);
  ProbeScores cross_validate(const ProbeObserver& observe);

  FeatureExtractor& extractor_;
  const ProbeData& data_;
  const ProbeSettings& settings_;
  std::unique_ptr<SgdProtocol> sgd_;
  std::vector<std::unique_ptr<FeatureTable>> tables_;
  std::vector<SideFeatures> sides_;  // training, and then validation unless there are folds
  Extraction problems_;
  ImagesBySide unreadable_;
};

/// Extracts the features and scores them.
ProbeScores probe(FeatureExtractor& extractor, const ProbeData& data,
                  const ProbeSettings& settings = {});

/// Opens the requested checkpoint, and probes it in this process alone.
ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data,
                  const ProbeSettings& settings = {});

/// Returns how many bytes of features a rank may keep in memory.
size_t feature_budget(const ProbeSettings& settings, const ProcessGroup& process_group);

}  // namespace passl
