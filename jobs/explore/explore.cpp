// Implements jobs/explore.h: checks the request, and writes the findings into the output folder.

#include "jobs/explore.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/random.h"
#include "core/support/unicode.h"
#include "jobs/explore/findings.h"
#include "jobs/explore/page.h"
#include "jobs/output/outputs.h"
#include "jobs/output/table.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

void check_explore_request(const ExploreRequest& request) {
  constexpr int64_t kMostClusters = 10'000;
  if (request.backbone.checkpoint.empty() == request.features.empty())
    reject("name either a model, as in --checkpoint hf:facebook/dinov2-small, or its --features.");
  if (request.data.empty() && request.features.empty()) reject("name the images with --data.");
  if (std::max(request.select, request.clusters) > kMostClusters)
    reject("--select and --clusters may be at most {}.", kMostClusters);
}

/// A list has no mark of its own, so the page ends with this one. Users add labels to the list, and
/// it must not be replaced after that.
std::string mark_of_selection(const std::string& list) {
  return fmt::format("<!-- selected.txt {:016x} -->\n", hash_text(list));
}

/// Returns the mark of the selected.txt that is there, if that is as an earlier page left it.
std::string mark_of_earlier_selection(const fs::path& list, const fs::path& page) {
  if (!fs::is_regular_file(list) || !is_there(page)) return "";
  std::string mark = mark_of_selection(read_file(list));
  return read_file(page).ends_with(mark) ? mark : "";
}

/// Returns a name as a line of a list, which docs/data.md describes.
std::string as_listed(const std::string& name) {
  if (name.find_first_of(",;|\"\t") == std::string::npos && !name.starts_with("# "))
    return as_one_line(name) + "\n";
  std::string line = "\"";
  for (const char letter : as_one_line(name)) line.append(letter == '"' ? 2 : 1, letter);
  return line + "\"\n";
}

void write_findings(const fs::path& path, const Collection& collection, const Findings& found) {
  const Labels& labels = collection.labels;
  const auto name_of = [&](int32_t label) {
    return label == kUnlabelled ? "" : labels.classes[label];
  };
  std::vector<int32_t> suggested(collection.size(), kUnlabelled);
  for (const Contradiction& each : found.contradictions) suggested[each.row] = each.suggested_label;
  AtomicFile file(path);
  file.write(csv_line({"path", "duplicate_group", "outlier_score", "cluster", "label",
                       "suggested_label", "map_x", "map_y"}));
  size_t mapped = 0;
  for (int64_t row = 0; row < collection.size(); ++row) {
    const int32_t group = found.duplicate_groups[row];
    std::vector<std::string> cells{collection.name(row),
                                   group == kNoGroup ? "" : std::to_string(group),
                                   two_decimals(found.outlier_scores[row]),
                                   std::to_string(found.clustering.clusters[row]),
                                   labels.classes.empty() ? "" : name_of(labels.of_image[row]),
                                   name_of(suggested[row])};
    const bool is_mapped = mapped < found.mapped_rows.size() && found.mapped_rows[mapped] == row;
    for (const size_t axis : {0, 1})
      cells.push_back(is_mapped ? fmt::format("{:.4f}", found.map[mapped].at(axis)) : "");
    mapped += is_mapped ? 1 : 0;
    file.write(csv_line(cells));
  }
  file.commit();
}

}  // namespace

ExploreSummary explore(const ExploreRequest& request) {
  check_explore_request(request);
  const fs::path folder = expand_home(request.output);
  const fs::path page = folder / "index.html";
  const fs::path table = folder / "images.csv";
  const fs::path list = folder / "selected.txt";
  std::string mark;
  const Collection collection = open_collection(request, [&](const Dataset* data) {
    claim_output(page, OutputKind::exploration_page);
    claim_output(table, OutputKind::findings);
    mark = mark_of_earlier_selection(list, page);
    if (request.select > 0 && is_there(list) && mark.empty())
      reject(
          "--select would overwrite {}, which someone has written or changed. Rename it, or choose "
          "another --output.",
          list.string());
    if (data != nullptr) refuse_if_input(table, request.data, *data);
    if (data != nullptr && request.select > 0) refuse_if_input(list, request.data, *data);
  });
  const Findings found = examine(collection, request);

  write_findings(table, collection, found);
  std::string selection;
  for (const int64_t row : found.selected) selection += as_listed(collection.name(row));
  if (request.select > 0) mark = mark_of_selection(selection);
  const std::string subtitle = fmt::format(
      "{}by the features of {}", request.data.empty() ? "" : describe_paths(request.data) + ", ",
      request.backbone.checkpoint + request.features);
  write_atomically(page, exploration_page(collection, found, subtitle) + mark);
  if (request.select > 0) write_atomically(list, selection);
  return {.images = collection.size(),
          .clusters = found.cluster_count(),
          .duplicate_groups = std::ssize(found.duplicates),
          .duplicates = found.spare_copies(),
          .outliers = std::ssize(found.outliers),
          .contradicted_labels = std::ssize(found.contradictions),
          .selected = std::ssize(found.selected),
          .page = page,
          .counts = collection.counts};
}

}  // namespace passl
