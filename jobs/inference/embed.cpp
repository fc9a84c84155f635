// Implements jobs/embed.h: streams features into a .npy file, and their paths into a text file.

#include "jobs/embed.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/unicode.h"
#include "eval/features/npy.h"
#include "jobs/inference/feature_extractor.h"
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

}  // namespace

EmbedSummary embed(const EmbedRequest& request) {
  const std::filesystem::path array_path = expand_home(request.output);
  if (array_path.extension() != ".npy") {
    reject("--output is {}, but it must end in .npy, as in features.npy.", request.output);
  }
  const auto names_path = std::filesystem::path(array_path).replace_extension(".txt");
  const SavedBackbone saved(request.backbone);
  const auto dataset = open_dataset(request.data, saved.decoding());
  FeatureExtractor extractor(saved.fitted_to(*dataset), single_process(),
                             {.is_dense = request.is_dense});
  refuse_if_input(names_path, request.data, *dataset);

  // Each writer locks its file until it commits, so the two files always come from one process.
  NpyWriter array(claim_output(request.output, OutputKind::features), extractor.feature_shape());
  AtomicFile names(names_path, FileLock::give_up);
  check_names_are_ours(names_path, array_path);
  const DataCounts counts =
      extractor.extract_checked(*dataset, [&](int64_t sample, std::span<const float> features) {
        array.append(features);
        names.write(as_one_line(dataset->name(sample)) + "\n");
      });
  array.commit();
  names.commit();
  Shape shape = extractor.feature_shape();
  shape.insert(shape.begin(), array.rows());
  return {.images = array.rows(),
          .features = shape.back(),
          .array_path = array_path.string(),
          .names_path = names_path.string(),
          .counts = counts,
          .shape = shape};
}

}  // namespace passl
