#include "models/architecture.h"

#include <algorithm>
#include <utility>

#include "core/support/error.h"
#include "models/backbones/convnext.h"
#include "models/backbones/resnet.h"
#include "models/backbones/vit.h"

namespace passl {
namespace {

const std::vector<ArchitectureFamily>& architecture_families() {
  static const std::vector<ArchitectureFamily> families{
      resnet_family(),
      vit_family(),
      convnext_family(),
  };
  return families;
}

}  // namespace

void Blocks::begin(std::string name) {
  graph_->enter({.block = is_undivided_ ? 0 : static_cast<int>(names_.size())});
  names_.push_back(std::move(name));
}

TokenFeatures Architecture::forward_masked(const Scope& /*scope*/, Blocks& /*blocks*/,
                                           Tensor /*images*/, const PatchMask& /*mask*/) const {
  throw std::logic_error("only a transformer's patches can be masked");
}

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  for (const ArchitectureFamily& family : architecture_families())
    names.insert(names.end(), family.names.begin(), family.names.end());
  return names;
}

std::shared_ptr<const Architecture> read_architecture(const std::string& name, Options& options,
                                                      const InputFormat& input) {
  const std::vector<ArchitectureFamily>& families = architecture_families();
  const auto family = std::ranges::find_if(families, [&](const ArchitectureFamily& candidate) {
    return std::ranges::count(candidate.names, name) > 0;
  });
  require(family != families.end(), "there is no backbone named {}", name);
  return family->read(name, options, input);
}

std::vector<std::string> structural_backbone_keys() {
  std::vector<std::string> paths{"backbone.name"};
  for (const ArchitectureFamily& family : architecture_families()) {
    for (const std::string& key : family.structural_keys) {
      std::string path = "backbone." + key;
      if (std::ranges::count(paths, path) == 0) paths.push_back(std::move(path));
    }
  }
  return paths;
}

}  // namespace passl
