#include "eval/features/encoder.h"

#include "core/ops.h"
#include "models/layers.h"

namespace passl {

Encoder::Encoder(const Backbone& backbone, Precision precision, int64_t batch_size,
                 Backend& backend, EncoderOutput output)
    : trace_(precision),
      input_(&trace_.variables.declare("images", backbone.input_type(batch_size, trace_.master),
                                       Region::exchange)) {
  const Scope network(trace_, Role::inference);
  const Features features = backbone.features(network, trace_.graph.read(*input_));
  Tensor result = output.is_dense ? cast(features.map, trace_.master) : features.pooled;
  if (output.classes > 0) result = classifier(network, result, output.classes);
  output_ =
      &trace_.variables.declare("features", {trace_.master, result.shape()}, Region::exchange);
  trace_.graph.emit(*output_, result);
  store_ = std::make_unique<Store>(backend, trace_.variables);
  program_ = std::make_unique<Program>(backend, trace_.graph);
  program_->bind(*store_);
  transfers_ = std::make_unique<HostTransfers>(backend, *store_);
}

void Encoder::embed(const Batch& batch, const Sink& sink) {
  transfers_->send_loaded(*input_, batch.views.at(0));
  program_->run();
  const std::vector<double> wide = store_->read(*output_);
  const std::vector<float> features(wide.begin(), wide.end());
  for (int64_t row = 0; row < batch_size(); ++row) {
    if (batch.samples[row] == kNoSample) continue;
    sink(batch.samples[row], std::span(features).subspan(row * feature_count(), feature_count()));
  }
}

}  // namespace passl
