#include "jobs/report/html.h"

#include <array>
#include <cstdint>
#include <ctime>

#include <fmt/core.h>

#include "core/support/unicode.h"

namespace passl::html {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --faint: #8883; --dim: light-dark(#555, #aaa) }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 0 auto; padding: 20px }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 32px 0 0; font-size: 19px }
p, small { color: var(--dim); overflow-wrap: anywhere }
p { margin: 2px 0 12px }
.headline, .legend { display: flex; flex-wrap: wrap; gap: 6px 32px; margin: 14px 0 }
.headline b { display: block; font-size: 22px }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(275px, 1fr)); gap: 16px }
.views { display: flex; flex-wrap: wrap; gap: 0 40px }
.views > div { max-width: 100% }
.views small { display: block; width: 0; min-width: 100% }
figure { margin: 0 }
figcaption { font-weight: 600; overflow-wrap: anywhere }
svg { width: 100% }
svg text { font-size: 13px; fill: var(--dim) }
svg line { stroke: var(--faint) }
svg polyline { fill: none; stroke-width: 1.6; stroke-linejoin: round }
.bar { display: flex; height: 24px; border-radius: 4px; overflow: hidden }
i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px }
.strip { display: flex; gap: 4px; margin-top: 10px; align-items: center; overflow-x: auto }
.strip img { height: 96px; border-radius: 3px }
.strip img:first-child { margin-right: 14px }
.warning { color: inherit; background: #e69f0033; padding: 8px 12px; border-radius: 4px }
.wide, pre { overflow-x: auto }
pre { background: var(--faint); padding: 12px; border-radius: 4px }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: left; border-bottom: 1px solid var(--faint) }
td:first-child { white-space: nowrap }
td small { display: block; white-space: nowrap }
.better { font-weight: 700; background: #009e7333 }
.worse { font-weight: 700; background: #d55e0033 }
.confusion { width: auto }
.confusion td { text-align: right; min-width: 2.5em }
.errors { display: grid; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)); gap: 16px }
.errors img { width: 128px; border-radius: 3px }
.errors small { display: block; font-weight: 400 }
h3 { margin: 18px 0 6px; font-size: 15px; overflow-wrap: anywhere }
.map { display: grid; gap: 2px; aspect-ratio: 3 / 2 }
.map img { width: 100%; aspect-ratio: 1; object-fit: cover; border-bottom: 3px solid; box-sizing: border-box; display: block }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(130px, 1fr)); gap: 12px }
.gallery small { display: block; font-weight: 400 }
.best { font-weight: 700; background: #009e7322 }
)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view part = bytes.substr(first, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i)
      bits = bits << 8U | (i < part.size() ? static_cast<uint8_t>(part[i]) : 0U);
    for (size_t i = 0; i < 4; ++i)
      text += i <= part.size() ? kDigits[bits >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

std::string now() {
  const std::time_t seconds = std::time(nullptr);
  std::tm local{};
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S %Z", localtime_r(&seconds, &local));
  return text.data();
}

}  // namespace

std::string escape(std::string_view text) {
  std::string safe;
  for (const char letter : as_valid_text(text)) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return safe;
}

std::string page(std::string_view title, std::string_view subtitle, std::string_view body,
                 bool live) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="generator" content="passl">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
{0}<link rel="icon" href="data:,">
<title>{1}</title><style>{2}</style></head>
<body><h1>{1}</h1><p>{3} · written {4}</p>
{5}</body></html>
)",
                     live ? R"(<meta http-equiv="refresh" content="30">)" : "", escape(title),
                     kStyle, escape(subtitle), now(), body);
}

bool is_our_page(std::string_view text) {
  return text.find(R"(<meta name="generator" content="passl">)") != std::string_view::npos;
}

std::string section(std::string_view title, std::string_view explanation, std::string_view body) {
  if (body.empty()) return "";
  return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", escape(title),
                     escape(explanation), body);
}

std::string headline(const std::vector<std::pair<std::string, std::string>>& figures) {
  std::string items;
  for (const auto& [name, figure] : figures)
    items += fmt::format("<div><b>{}</b><small>{}</small></div>", escape(figure), escape(name));
  return fmt::format("<div class=\"headline\">{}</div>\n", items);
}

std::string heading_cell(std::string_view text) { return fmt::format("<th>{}</th>", escape(text)); }

std::string wide_table(std::string_view kind, std::string_view rows) {
  return fmt::format("<div class=\"wide\"><table class=\"{}\">{}</table></div>\n", kind, rows);
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row)
      text += &row == rows.data() ? heading_cell(cell) : fmt::format("<td>{}</td>", escape(cell));
    text += "</tr>\n";
  }
  return wide_table("plain", text);
}

std::string image(std::string_view file, std::string_view description) {
  return fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/{1};base64,{2}">)",
                     escape(description), file.starts_with("\x89PNG") ? "png" : "jpeg",
                     base64(file));
}

std::string_view color(size_t index) {
  // These are from Okabe and Ito's palette.
  constexpr std::array kColors{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"};
  return kColors.at(index % kColors.size());
}

}  // namespace passl::html
