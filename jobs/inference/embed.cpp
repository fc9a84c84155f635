// Implements jobs/embed.h: streams features into a .npy file, and their paths into a text file.

#include "jobs/embed.h"

#include <algorithm>
#include <cstring>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/unicode.h"
#include "eval/features/npy.h"
#include "jobs/inference/shared_rows.h"
#include "jobs/launch/failures.h"
#include "jobs/output/outputs.h"

namespace passl {
namespace {

/// A text file has no mark of its own. It counts as an earlier output only if it lies beside one of
/// our arrays and has a line for each row.
void check_names_are_ours(const std::filesystem::path& names, const std::filesystem::path& array) {
  if (!is_there(names)) return;
  const std::optional<int64_t> rows = rows_of_our_npy(array);
  if (rows && std::filesystem::is_regular_file(names) &&
      std::ranges::count(read_file(names), '\n') == *rows)
    return;
  reject(
      "the rows' paths would overwrite {}, which belongs to no earlier {}. Choose another "
      "--output.",
      names.string(), array.filename().string());
}

/// The array and its names. Each is locked until it is committed, so the two files always come from
/// one process.
class FeatureFiles {
 public:
  FeatureFiles(const std::string& output, const std::filesystem::path& names,
               const Shape& row_shape)
      : output_(output),
        names_path_(names),
        array_(claim_output(output, OutputKind::features), row_shape),
        names_(names, FileLock::give_up) {
    check_names_are_ours(names_path_, expand_home(output_));
  }

  void append(const std::string& name, std::string_view bytes) {
    row_.resize(bytes.size() / sizeof(float));
    std::memcpy(row_.data(), bytes.data(), bytes.size());
    array_.append(row_);
    names_.write(as_one_line(name) + "\n");
  }

  /// Someone may have put a file under either name while the images were encoded.
  void commit() {
    check_names_are_ours(names_path_, claim_output(output_, OutputKind::features));
    array_.commit();
    names_.commit();
  }

 private:
  std::string output_;
  std::filesystem::path names_path_;
  NpyWriter array_;
  AtomicFile names_;
  std::vector<float> row_;
};

EmbedSummary write_features(const EmbedRequest& request, ProcessGroup& process_group) {
  const std::filesystem::path array_path = expand_home(request.output);
  const auto names_path = std::filesystem::path(array_path).replace_extension(".txt");
  std::shared_ptr<const Dataset> dataset;
  std::unique_ptr<FeatureExtractor> extractor;
  std::unique_ptr<FeatureFiles> files;
  process_group.run_and_share_errors("the reading of the model and the data", [&] {
    if (array_path.extension() != ".npy")
      reject("--output is {}, but it must end in .npy, as in features.npy.", request.output);
    const SavedBackbone saved(request.backbone);
    dataset = open_dataset(request.data, saved.decoding());
    extractor = std::make_unique<FeatureExtractor>(saved.fitted_to(*dataset), process_group,
                                                   EncoderOutput{.is_dense = request.is_dense});
    if (!process_group.is_rank_zero()) return;
    refuse_if_input(names_path, request.data, *dataset);
    files = std::make_unique<FeatureFiles>(request.output, names_path, extractor->feature_shape());
  });
  require_same_inputs(*extractor, *dataset);

  EmbedSummary summary{.array_path = array_path.string(),
                       .names_path = names_path.string(),
                       .shape = extractor->feature_shape()};
  const auto make = [](int64_t /*sample*/, std::span<const float> features) {
    return std::string(reinterpret_cast<const char*>(features.data()), features.size_bytes());
  };
  const auto write = [&](int64_t sample, std::string_view row) {
    files->append(dataset->name(sample), row);
    ++summary.images;
  };
  summary.counts = extract_rows(*extractor, *dataset, {make, write});
  if (files) files->commit();
  summary.features = summary.shape.back();
  summary.shape.insert(summary.shape.begin(), summary.images);
  return summary;
}

}  // namespace

EmbedSummary embed(const EmbedRequest& request) { return embed(request, single_process()); }

EmbedSummary embed(const EmbedRequest& request, ProcessGroup& process_group) {
  EmbedSummary summary;
  or_abandon(process_group, [&] { summary = write_features(request, process_group); });
  return summary;
}

}  // namespace passl
