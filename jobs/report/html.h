#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// The building blocks of HTML pages that need no other file, no network and no script. A `body`
/// argument is HTML. All other text is escaped.
namespace passl::html {

/// Makes text safe to put between tags or within a quoted attribute.
std::string escape(std::string_view text);

/// Returns a whole page. A page that is `live` reloads itself every 30 seconds.
std::string page(std::string_view title, std::string_view subtitle, std::string_view body,
                 bool live);
/// Whether a file's content came from `page`.
bool is_our_page(std::string_view text);
/// Returns a titled section, or nothing if `body` is empty.
std::string section(std::string_view title, std::string_view explanation, std::string_view body);
/// Shows pairs of a name and a figure in a row, with each figure in large type above its name.
std::string headline(const std::vector<std::pair<std::string, std::string>>& figures);
std::string heading_cell(std::string_view text);

/// Wraps rows of HTML in a table of the class `kind`, which scrolls if it is too wide.
std::string wide_table(std::string_view kind, std::string_view rows);

/// Returns a table of plain text, whose first row names the columns.
std::string table(const std::vector<std::vector<std::string>>& rows);

/// Embeds an image. `file` is the content of a PNG or JPEG file.
std::string image(std::string_view file, std::string_view description);

/// Returns one of six colours that most colour-blind readers can also tell apart.
std::string_view color(size_t index);

}  // namespace passl::html
