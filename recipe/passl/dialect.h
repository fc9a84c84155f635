#pragma once

#include <array>

#include "recipe/passl/translation.h"

/// PASSL has two frameworks, each with its own keys.
namespace passl {

struct Dialect {
  std::string_view optimizer_key;             // of its optimiser's section, which is never ours
  std::array<std::string_view, 2> data_keys;  // the paths of the keys that name training images
  /// Whether an override, or a key at the top of the file, is one of ours.
  bool (*is_ours)(const Override& change);
  /// Reads every key of the file, to which the overrides in PASSL's keys have been applied.
  void (*translate)(Setting& file, Resolution& resolution, Translation& out);
};

/// That of `passl_v110`, with the sections `model` and `dataloader`.
const Dialect& v110_dialect();
/// That of the recipes under `tasks`, with the sections `Global`, `Model` and `DataLoader`.
const Dialect& tasks_dialect();

}  // namespace passl
