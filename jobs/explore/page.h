#pragma once

#include <string>
#include <string_view>

/// The page that `passl_data explore` writes. Its size does not grow with the number of images.
namespace passl {

struct Collection;
struct Findings;

std::string exploration_page(const Collection& collection, const Findings& findings,
                             std::string_view subtitle);

/// Whether the start of a file came from `exploration_page`.
bool is_exploration_page(std::string_view start);

}  // namespace passl
