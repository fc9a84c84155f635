#include "jobs/output/outputs.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/inspect/sheet.h"
#include "eval/features/npy.h"
#include "jobs/explore/page.h"
#include "jobs/inference/classifier.h"
#include "jobs/report/comparison_page.h"
#include "jobs/training/setup/run_folder.h"
#include "weights/checkpoint.h"
#include "weights/export/pickles.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

bool is_our_model(const fs::path& file, OutputKind kind) {
  try {
    const Checkpoint checkpoint(file);
    const OutputKind own =
        checkpoint.has(kClassifierKey) ? OutputKind::classifier : OutputKind::backbone;
    return !checkpoint.has_training_state() &&
           (kind == own || kind == OutputKind::backbone_or_classifier);
  } catch (const InputError&) {
    return false;
  }
}

bool is_ours(const fs::path& file, OutputKind kind) {
  if (!fs::is_regular_file(file)) return false;
  const std::string start = read_start(file, 128);
  if (fs::is_empty(file)) return true;  // Scripts pass the empty files that mktemp creates.
  switch (kind) {
    case OutputKind::backbone:
    case OutputKind::classifier:
    case OutputKind::backbone_or_classifier: return is_our_model(file, kind);
    case OutputKind::onnx: return start.find("\x12\x05passl") == 2;  // the producer_name field
    case OutputKind::pickle: return start.starts_with(kPickleStart);
    case OutputKind::features: return rows_of_our_npy(file).has_value();
    case OutputKind::preview: return start.find(kSheetMark) != std::string::npos;
    case OutputKind::pack:
    case OutputKind::labels: return false;
    case OutputKind::scores: return start.starts_with("checkpoint,linear_top1,");
    case OutputKind::confusion: return start.starts_with("checkpoint,class,");
    case OutputKind::predictions: return start.starts_with("checkpoint,path,class,linear,knn");
    case OutputKind::findings:
      return start.starts_with("path,duplicate_group,outlier_score,cluster,");
    case OutputKind::exploration_page: return is_exploration_page(read_start(file, 1024));
    case OutputKind::comparison_page: return is_comparison_page(read_start(file, 1024));
  }
  return false;
}

}  // namespace

fs::path claim_output(const std::string& path, OutputKind kind, const char* flag) {
  const fs::path file = fs::absolute(expand_home(path));
  std::error_code ignored;
  if (fs::is_directory(file, ignored) || !file.has_filename())
    reject("{} is the folder {}. Name a file.", flag, path);
  if (is_there(file) && !is_ours(file, kind)) {
    const bool is_never_replaced = kind == OutputKind::pack || kind == OutputKind::labels;
    reject("{} would overwrite {}, which is there already{}. Remove it, or choose another name.",
           flag, path, is_never_replaced ? "" : " and is no earlier output of this kind");
  }
  make_writable_folder(file.parent_path());
  return file;
}

void refuse_if_model(const fs::path& output, const std::vector<fs::path>& files, const char* flag) {
  const RunFolder run(output.parent_path());
  const std::array kept{run.backbone(),   run.start(),  run.best(),
                        run.classifier(), run.config(), run.metrics()};
  if (std::ranges::any_of(files,
                          [&](const fs::path& file) { return is_same_file(output, file); }) ||
      is_same_file(output, run.state()) ||
      (run.has_state() && std::ranges::count(kept, output) > 0)) {
    reject("{} is {}, which is a checkpoint or belongs to a run. Choose another name.", flag,
           output.string());
  }
}

void refuse_if_input(const fs::path& output, const std::string& paths, const Dataset& dataset) {
  if (!is_there(output)) return;
  const auto check = [&](const std::string& input) {
    if (is_same_file(input, output))
      reject("the output would overwrite {}, which is in the data. Choose another name.", input);
  };
  std::istringstream each(paths);
  for (std::string path; std::getline(each, path, kPathSeparator);) check(expand_home(path));
  const std::string name = output.filename();
  for (int64_t i = 0; i < dataset.size(); ++i) {
    if (const std::string image = dataset.name(i); image.ends_with(name)) check(image);
  }
}

}  // namespace passl
