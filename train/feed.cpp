#include "train/feed.h"

#include "core/operations/collective.h"

namespace passl {

Feed::Feed(const Step& step, Trace& trace, std::vector<op::ColorAugment> color_augments,
           uint64_t seed)
    : step_(step), color_augments_(std::move(color_augments)), seed_(seed) {
  if (color_augments_.empty() || !trace.holds(0)) return;
  for (const Variable* view : step.views()) {
    settings_.push_back(&trace.variables.declare(
        view->name + ".settings",
        {trace.master, {view->type.shape[0], color_augments_.back().end()}}, Region::exchange));
  }
}

// Batch::views holds the pixels of each view. They are followed by each view's boxes, each view's
// colour settings and the labels, as far as the step needs those.
void Feed::send(HostTransfers& transfers, const Batch& batch) const {
  const std::vector<const Variable*>& views = step_.views();
  if (!views.empty() && !is_held(*views.front())) return;
  for (size_t view = 0; view < views.size(); ++view)
    transfers.send_loaded(*views[view], batch.views.at(view));
  for (const auto& [view, boxes] : step_.boxes())
    transfers.send_loaded(*boxes, batch.views.at(views.size() + view));
  const size_t first = views.size() * (step_.boxes().empty() ? 1 : 2);
  for (size_t view = 0; view < settings_.size(); ++view)
    transfers.send_loaded(*settings_[view], batch.views.at(first + view));
  if (const Variable* labels = step_.label_input())
    transfers.send_loaded(*labels, batch.views.back());
}

void Feed::send_draws(HostTransfers& transfers, int64_t index, int64_t first_image) const {
  for (const Step::Drawn& drawn : step_.draws()) {
    const TensorType& type = drawn.variable->type;
    const Random of_step = Random(seed_).at("drawn").at(drawn.name).at(index);
    const int64_t each = type.elements() / type.shape[0];
    std::vector<double> numbers(type.elements());
    for (int64_t row = 0; row < type.shape[0]; ++row) {
      Random random = of_step.at(first_image + row);
      drawn.draw(random, std::span(numbers).subspan(row * each, each));
    }
    transfers.send(*drawn.variable, encode(numbers, type.dtype));
  }
}

std::unique_ptr<Graph> Feed::graph(const Stages& stages) const {
  auto graph = std::make_unique<Graph>();
  for (size_t view = 0; view < settings_.size(); ++view) {
    const Variable& pixels = *step_.views()[view];
    for (const op::ColorAugment& color_augment : color_augments_)
      graph->update(color_augment, {graph->read(pixels), graph->read(*settings_[view])}, {pixels});
  }
  // An all-gather to which only the first stage contributes is a broadcast.
  const auto broadcast_to_stages = [&](const Variable* loaded) {
    if (loaded == nullptr || stages.count() == 1) return;
    op::Collective gather{.kind = op::Collective::all_gather,
                          .purpose = "boxes and labels",
                          .counts = std::vector<int64_t>(stages.count()),
                          .among = op::Collective::stages};
    gather.counts[0] = loaded->type.elements();
    graph->update(gather, {graph->read(*loaded)}, {*loaded});
  };
  for (const auto& [view, boxes] : step_.boxes()) broadcast_to_stages(boxes);
  broadcast_to_stages(step_.label_input());
  return graph;
}

}  // namespace passl
