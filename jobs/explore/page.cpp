#include "jobs/explore/page.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "core/support/text.h"
#include "data/inspect/sheet.h"
#include "jobs/explore/findings.h"
#include "jobs/report/html.h"

namespace passl {
namespace {

constexpr std::string_view kExplorationTitle = "Exploration of images";
constexpr size_t kMostInGallery = 48;
constexpr size_t kMostStrips = 40;
constexpr size_t kMostInStrip = 8;
constexpr int kMapColumns = 24;
constexpr int kMapRows = 16;

template <class T>
std::span<const T> first_of(const std::vector<T>& all, size_t most) {
  return std::span(all).first(std::min(most, all.size()));
}

/// Successive clusters' hues differ by the golden angle.
std::string color_of_cluster(int64_t cluster) {
  return fmt::format("hsl({} 70% {}%)", (210 + cluster * 137) % 360, 42 + cluster % 3 * 9);
}

std::string share_shown(size_t all, size_t most) {
  return all > most ? fmt::format(" These are the first {} of {}.", most, all) : "";
}

class ExplorationPage {
 public:
  ExplorationPage(const Collection& collection, const Findings& findings)
      : collection_(collection), found_(findings) {}

  std::string body() const {
    return summary() + map() + selection() + duplicates() + outliers() + contradictions() +
           clusters();
  }

 private:
  /// Returns the image, or nothing if there is none to show.
  std::string picture(int64_t row, int side = 96) const try {
    if (!collection_.images) return "";
    Image buffer;
    const Image shown = as_shown(collection_.images->fetch(row, {}, buffer).pixels, {side, side});
    return html::image(draw_thumbnail(shown.view(), side), collection_.name(row));
  } catch (const BadImage&) {
    return "";
  }

  std::string figure(int64_t row, const std::string& caption) const {
    return fmt::format("<figure>{}<figcaption>{}<small>{}</small></figcaption></figure>\n",
                       picture(row), html::escape(caption), html::escape(collection_.name(row)));
  }

  static std::string gallery(const std::string& figures) {
    return figures.empty() ? "" : fmt::format("<div class=\"gallery\">{}</div>\n", figures);
  }

  std::string gallery_of(std::span<const int64_t> rows) const {
    std::string figures;
    for (const int64_t row : rows) figures += figure(row, "");
    return gallery(figures);
  }

  std::string summary() const {
    std::vector<std::pair<std::string, std::string>> figures{
        {"images", std::to_string(collection_.size())},
        {"clusters", std::to_string(found_.cluster_count())},
        {"spare copies", std::to_string(found_.spare_copies())},
        {"outliers", std::to_string(found_.outliers.size())}};
    if (!collection_.labels.classes.empty())
      figures.emplace_back("doubtful labels", std::to_string(found_.contradictions.size()));
    const std::string counts = collection_.counts.words("Of the data: ");
    return html::headline(figures) +
           (counts.empty() ? ""
                           : fmt::format("<p class=\"warning\">{}.</p>", html::escape(counts)));
  }

  std::string map_of_dots() const {
    std::string dots;
    for (size_t i = 0; i < found_.map.size(); ++i) {
      const int64_t row = found_.mapped_rows[i];
      dots += fmt::format(
          R"(<circle cx="{:.0f}" cy="{:.0f}" r="4" fill="{}"><title>{}</title></circle>)",
          10 + 1180 * found_.map[i][0], 10 + 780 * found_.map[i][1],
          color_of_cluster(found_.clustering.clusters[row]), html::escape(collection_.name(row)));
    }
    return fmt::format(R"(<svg viewBox="0 0 1200 800" role="img" aria-label="Map">{}</svg>)", dots);
  }

  /// Each cell of a grid shows the first image that lies in it.
  std::string map_of_pictures() const {
    std::map<std::pair<int, int>, int64_t> cells;
    const auto cell_of = [](float place, int count) {
      return std::min(count, 1 + static_cast<int>(place * static_cast<float>(count)));
    };
    for (size_t i = 0; i < found_.map.size(); ++i)
      cells.try_emplace(
          {cell_of(found_.map[i][1], kMapRows), cell_of(found_.map[i][0], kMapColumns)},
          found_.mapped_rows[i]);
    std::string pictures;
    for (const auto& [cell, row] : cells) {
      pictures += fmt::format(R"(<div style="grid-area: {} / {}; color: {}">{}</div>)", cell.first,
                              cell.second, color_of_cluster(found_.clustering.clusters[row]),
                              picture(row, 64));
    }
    return fmt::format(
        R"(<div class="map" style="grid-template: repeat({}, minmax(0, 1fr)) / repeat({}, minmax(0, 1fr)) ">{}</div>)"
        "<details><summary>The same map, with a dot for each image</summary>{}</details>",
        kMapRows, kMapColumns, pictures, map_of_dots());
  }

  std::string map() const {
    return html::section(
        "Map",
        fmt::format(
            "Of {} images, similar ones lie together. Long distances mean little. The colours "
            "are those of the clusters. Hover for names.",
            found_.map.size()),
        collection_.images ? map_of_pictures() : map_of_dots());
  }

  std::string selection() const {
    return html::section("To label",
                         "Each is typical of its own part of the data. selected.txt lists them." +
                             share_shown(found_.selected.size(), 2 * kMostInGallery),
                         gallery_of(first_of(found_.selected, 2 * kMostInGallery)));
  }

  std::string duplicates() const {
    std::vector<int64_t> groups = fixed_sample(std::ssize(found_.duplicates), INT32_MAX);
    std::ranges::stable_sort(groups, std::greater(),
                             [&](int64_t group) { return found_.duplicates[group].size(); });
    std::string strips;
    for (const int64_t group : first_of(groups, kMostStrips)) {
      const std::vector<int64_t>& rows = found_.duplicates[group];
      strips += fmt::format("<div><h3>Group {}: {} images</h3>{}</div>", group, rows.size(),
                            gallery_of(first_of(rows, kMostInStrip)));
    }
    return html::section(
        "Near-duplicates",
        "Keep each group on one side of a split, or the scores will flatter. The "
        "largest come first." +
            share_shown(groups.size(), kMostStrips),
        strips.empty() ? "" : fmt::format("<div class=\"charts\">{}</div>", strips));
  }

  std::string outliers() const {
    std::string figures;
    for (const int64_t row : first_of(found_.outliers, kMostInGallery))
      figures += figure(row, fmt::format("score {:.1f}", found_.outlier_scores[row]));
    return html::section("Outliers",
                         "These are far from all the others. They may be foreign or spoilt, or "
                         "just the rare cases that you "
                         "are looking for." +
                             share_shown(found_.outliers.size(), kMostInGallery),
                         gallery(figures));
  }

  std::string contradictions() const {
    const Labels& labels = collection_.labels;
    std::string figures;
    for (const auto& [row, suggested, support] : first_of(found_.contradictions, kMostInGallery)) {
      figures +=
          figure(row, fmt::format("{}, among {} ({:.0f}%)", labels.classes[labels.of_image[row]],
                                  labels.classes[suggested], 100 * support));
    }
    return html::section(
        "Doubtful labels",
        "Their neighbours agree on another label. Some are wrong, and some are only hard." +
            share_shown(found_.contradictions.size(), kMostInGallery),
        gallery(figures));
  }

  /// Names the commonest label among the rows, with its share.
  std::string main_label(std::span<const int64_t> rows) const {
    const Labels& labels = collection_.labels;
    std::map<int32_t, size_t> counts;
    for (const int64_t row : rows) {
      if (!labels.classes.empty() && labels.of_image[row] != kUnlabelled)
        ++counts[labels.of_image[row]];
    }
    if (counts.empty()) return "";
    const auto [label, count] =
        *std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
    return fmt::format(", {}% labelled {}", 100 * count / rows.size(), labels.classes[label]);
  }

  std::string clusters() const {
    const std::vector<std::vector<int64_t>> members = members_of(found_.clustering);
    std::string strips;
    for (const std::vector<int64_t>& rows : first_of(members, kMostStrips)) {
      const int64_t cluster = &rows - members.data();
      strips +=
          fmt::format(R"(<h3><i style="background: {}"></i>Cluster {}: {}{}</h3>{})",
                      color_of_cluster(cluster), cluster, counted(std::ssize(rows), "image"),
                      html::escape(main_label(rows)), gallery_of(first_of(rows, kMostInStrip)));
    }
    return html::section(
        "Clusters", "Each with its most typical images." + share_shown(members.size(), kMostStrips),
        strips);
  }

  const Collection& collection_;
  const Findings& found_;
};

}  // namespace

std::string exploration_page(const Collection& collection, const Findings& findings,
                             std::string_view subtitle) {
  return html::page(kExplorationTitle, subtitle, ExplorationPage(collection, findings).body(),
                    /*live=*/false);
}

bool is_exploration_page(std::string_view start) {
  return html::is_our_page(start) &&
         start.find(fmt::format("<title>{}</title>", kExplorationTitle)) != std::string_view::npos;
}

}  // namespace passl
