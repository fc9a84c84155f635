#include "weights/export/paddle.h"

#include <utility>

#include "core/support/error.h"
#include "models/backbones/resnet.h"
#include "weights/export/pickles.h"

namespace passl {
namespace {

const ResNetConfig& resnet_for_paddle(const Backbone& backbone) {
  const ResNetConfig* config = resnet_config(backbone);
  if (config == nullptr) {
    reject("--format paddle takes only a ResNet, but this backbone is {}. Use onnx or safetensors.",
           backbone.name());
  }
  return *config;
}

std::string paddle_name(std::string name) {
  name = replace_first(std::move(name), "running_mean", "_mean");
  return replace_first(std::move(name), "running_var", "_variance");
}

}  // namespace

void write_paddle(const std::filesystem::path& path, const Backbone& backbone,
                  const std::vector<TensorToWrite>& tensors) {
  resnet_for_paddle(backbone);
  PickleWriter pickle(path);
  pickle.arrays(tensors, paddle_name);
  pickle.commit();
}

std::string paddle_warning(const Backbone& backbone) {
  if (resnet_for_paddle(backbone).is_standard()) return "";
  return "Paddle's ResNet has the imagenet stem and a width of 64, so it must be changed to match";
}

}  // namespace passl
