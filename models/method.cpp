#include "models/method.h"

#include <algorithm>
#include <array>

#include "core/support/text.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

struct MethodEntry {
  std::string_view name;  // its defaults are in configs/defaults/NAME.yaml
  std::unique_ptr<const Method> (*make)(Options&, const RunFacts&);
};

constexpr auto kMethods = std::to_array<MethodEntry>({
    {"moco_v1", make_moco},
    {"moco_v2", make_moco},
    {"simclr", make_simclr},
    {"byol", make_byol},
    {"moco_v3", make_moco_v3},
    {"simsiam", make_simsiam},
    {"swav", make_swav},
    {"densecl", make_densecl},
    {"pixpro", make_pixpro},
    {"moco_byol", make_moco_byol},
    {"barlow_twins", make_barlow_twins},
    {"vicreg", make_vicreg},
    {"dino", make_dino},
    {"nnclr", make_nnclr},
    {"mae", make_mae},
    {"distill", make_distill},
    {"supervised", make_supervised},
});

}  // namespace

std::vector<std::string> method_names() { return names_in(kMethods); }

std::unique_ptr<const Method> read_method(Options options, const RunFacts& facts) {
  const std::string name = options.choice("name", method_names(), {kDefaultMethod});
  return std::ranges::find(kMethods, name, &MethodEntry::name)->make(options, facts);
}

}  // namespace passl
