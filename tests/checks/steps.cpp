#include "tests/checks/steps.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "backends/backends.h"
#include "core/support/random.h"
#include "recipe/yaml.h"
#include "tests/checks/fp16_on_cpu.h"
#include "train/loop.h"

namespace passl::test {
namespace {

/// With a sharded optimiser, each rank has the sum only in its own slice.
Values own_gradient(Trainer& trainer, const ParallelConfig& parallel_config) {
  const DType dtype = trainer.variables().global(Region::parameters).front()->type.dtype;
  Values own =
      trainer.store().read(trainer.variables().flat(Region::gradients, Region::parameters, dtype));
  if (!parallel_config.shards_optimizer || parallel_config.communicator == nullptr) return own;
  ProcessGroup& process_group = parallel_config.communicator->process_group();
  const Values all =
      decode(process_group.all_gather_bytes(std::as_bytes(std::span(own)), "a test"), DType::f64);
  const Shards shards{std::ssize(own), process_group.size()};
  for (int rank = 0; rank < process_group.size(); ++rank) {
    std::copy_n(&all[rank * own.size() + shards.begin(rank)], shards.size(rank),
                &own[shards.begin(rank)]);
  }
  return own;
}

void add_up_over(const Communicator* ranks, Values& values) {
  if (ranks == nullptr) return;
  const Values all =
      decode(ranks->process_group().all_gather_bytes(std::as_bytes(std::span(values)), "a test"),
             DType::f64);
  std::ranges::fill(values, 0);
  for (size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
}

/// Returns all of a parameter's gradient, given a flat buffer with this rank's part of it.
Values joined_gradient(const Values& flat, const Variable& parameter,
                       const Communicator* tensor_ranks) {
  const auto own = std::span(flat).subspan(parameter.offset / size_of(parameter.type.dtype),
                                           parameter.own_part().type.elements());
  if (!parameter.split) return {own.begin(), own.end()};
  Values whole(parameter.type.elements());
  parameter.split.join({DType::f64, parameter.type.shape},
                       tensor_ranks->process_group().all_gather_bytes(std::as_bytes(own), "a test"),
                       std::as_writable_bytes(std::span(whole)));
  return whole;
}

/// Returns every parameter's gradient, without the gaps between them, which differ between
/// precisions.
Values gradient_of(Trainer& trainer, const ParallelConfig& parallel_config) {
  const Values flat = own_gradient(trainer, parallel_config);
  Values values;
  for (const Variable* parameter : trainer.variables().global(Region::parameters)) {
    // Every stage takes part in each gather, because the tests' subgroups are not independent.
    Variable held = *parameter;
    held.offset = is_held(*parameter) ? parameter->offset : 0;
    const Values zeros(is_held(*parameter) ? 0 : parameter->type.elements());
    std::ranges::copy(
        joined_gradient(is_held(*parameter) ? flat : zeros, held, parallel_config.tensor_ranks),
        std::back_inserter(values));
  }
  add_up_over(parallel_config.server != nullptr ? parallel_config.communicator
                                                : parallel_config.stages.communicator,
              values);
  return values;
}

Values contents(const Store& store, Region region) {
  Values all;
  for (const Variable* variable : store.variables().in(region))
    std::ranges::copy(store.read(*variable), std::back_inserter(all));
  return all;
}

std::vector<Values> state_by_region(Trainer& trainer) {
  const auto state = trainer.snapshot(true);
  std::vector<Values> regions;
  for (size_t i = 0; i < kRegionCount; ++i) {
    const auto region = static_cast<Region>(i);
    if (is_state(region)) regions.push_back(contents(state->store(), region));
  }
  return regions;
}

class RandomBatches final : public BatchSource {
 public:
  RandomBatches(const TrainingSettings& settings, size_t views)
      : settings_(settings), views_(views) {}

  const Batch& next() override { return batch_ = random_batch(settings_, views_, step_++); }

 private:
  const TrainingSettings& settings_;
  size_t views_;
  int64_t step_ = 0;
  Batch batch_;
};

}  // namespace

TrainingSettings settings_from(const std::string& yaml, int64_t image_size, Groups batch,
                               Precision precision) {
  Resolution resolution;
  Options root(parse_yaml(yaml, "settings"), resolution);
  const Backbone backbone =
      read_backbone(root.section("backbone"),
                    {.height = image_size, .normalization = {{0.5, 0.4, 0.6}, {0.3, 0.25, 0.2}}});
  const Optimizer optimizer = read_optimizer(root.section("optimizer"), batch.images);
  return {.method = read_method(root.section("method"),
                                {int64_t{1} << 20U, batch.images, 10, backbone.feature_count()}),
          .backbone = backbone,
          .batch = batch,
          .optimizer = optimizer,
          .rate = [peak = optimizer.rate](
                      int64_t step) { return peak / static_cast<double>(1 + step); },
          .precision = precision,
          .scales_loss = precision == Precision::fp16};
}

void initialize(Trainer& trainer) {
  trainer.store().initialize(0);
  trainer.store().initialize(0, Region::frozen_teacher);
}

std::vector<uint8_t> as_loaded(const Values& values) {
  const std::vector<std::byte> bytes = encode(values, DType::f32);
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  return {first, first + bytes.size()};
}

Batch random_batch(const TrainingSettings& settings, size_t views, int64_t step, BatchSlice part) {
  if (part.images == 0) part.images = settings.batch.images;
  Batch batch{std::vector<std::vector<uint8_t>>(2 * views), {}};
  for (size_t view = 0; view < views; ++view) {
    const size_t bytes = view < kFullViews ? settings.backbone.input_type(1).bytes()
                                           : settings.local_views.height *
                                                 settings.local_views.width * kImageChannels;
    batch.views[view].resize(part.images * bytes);
    Values boxes;
    for (int64_t row = 0; row < part.images; ++row) {
      Random random = Random(step).at(view).at(part.first + row);
      random.fill_bytes(std::span(batch.views[view]).subspan(row * bytes, bytes));
      for (const double least : {0.0, 0.0, 0.6, 0.6})
        boxes.push_back(random.uniform(least, least + 0.4));
    }
    batch.views[views + view] = as_loaded(boxes);
  }
  Values labels;
  for (int64_t row = part.first; row < part.end(); ++row)
    labels.push_back(static_cast<double>(Random(step).at(row).below(2)));
  batch.views.push_back(as_loaded(labels));
  return batch;
}

Values contents(Trainer& trainer, Region region) { return contents(trainer.store(), region); }

Values whole_state(Trainer& trainer) {
  Values all;
  for (const Values& region : state_by_region(trainer))
    std::ranges::copy(region, std::back_inserter(all));
  return all;
}

void copy_state(Trainer& from, Trainer& to) {
  const auto state = from.snapshot(true);
  for (const Variable& variable : state->store().variables().all())
    to.store().write(*to.variables().find(variable.name), state->store().read(variable));
}

Outcome::Outcome(Trainer& trainer, const TrainingSettings& settings, int64_t step,
                 const ParallelConfig& parallel_config) {
  const std::vector<Values> before = state_by_region(trainer);
  loss =
      trainer
          .step(step, random_batch(settings, trainer.view_count(), step, trainer.partition().own()))
          .loss;
  gradient = gradient_of(trainer, parallel_config);
  changes = state_by_region(trainer);
  for (size_t i = 0; i < changes.size(); ++i) {
    std::ranges::transform(changes[i], before[i], changes[i].begin(), std::minus());
  }
}

StepErrors::StepErrors(const Outcome& got, const Outcome& exact)
    : loss(relative_error({got.loss}, {exact.loss})),
      gradient(relative_error(got.gradient, exact.gradient)) {
  for (size_t i = 0; i < got.changes.size(); ++i) {
    change = std::max(change, relative_error(got.changes[i], exact.changes[i]));
  }
}

std::string StepComparison::fault() const {
  // The CPU's own error may be small by luck, so each bound has a floor. One ReLU that rounds the
  // other way moves the gradient of a small network by a few parts in a thousand.
  constexpr double kFactor = 3;
  const double loss_limit = std::max({kFactor * cpu.loss, 0.05 * cpu.gradient, 1e-5});
  if (tested.loss <= loss_limit && tested.gradient <= std::max(kFactor * cpu.gradient, 0.01) &&
      tested.change <= std::max(kFactor * cpu.change, 0.01)) {
    return "";
  }
  return fmt::format(
      "the errors in loss, gradient and change of state are {:.2g}, {:.2g} and {:.2g}, where the "
      "CPU's are {:.2g}, {:.2g} and {:.2g}",
      tested.loss, tested.gradient, tested.change, cpu.loss, cpu.gradient, cpu.change);
}

std::vector<StepComparison> follow_reference(const TrainingSettings& settings, Backend& backend,
                                             int64_t steps, const ParallelConfig& parallel_config) {
  TrainingSettings in_fp64 = settings;
  in_fp64.precision = Precision::fp64;
  const auto reference_backend = make_reference_backend();
  const auto cpu_backend = make_cpu_backend_with_fp16();
  Trainer reference(in_fp64, *reference_backend);
  Trainer cpu(settings, *cpu_backend);
  Trainer tested(settings, backend, parallel_config);
  for (Trainer* trainer : {&reference, &cpu, &tested}) initialize(*trainer);

  std::vector<StepComparison> comparisons;
  for (int64_t step = 0; step < steps; ++step) {
    copy_state(tested, reference);
    copy_state(tested, cpu);
    const Outcome exact(reference, settings, step);
    comparisons.push_back({{Outcome(tested, settings, step, parallel_config), exact},
                           {Outcome(cpu, settings, step), exact}});
  }
  return comparisons;
}

Values run_through_loop(const TrainingSettings& settings, Backend& backend, int64_t steps,
                        bool runs_ahead) {
  Trainer trainer(settings, backend);
  initialize(trainer);
  RandomBatches batches(settings, trainer.view_count());
  Values seen;
  const auto observe = [&](const StepReport& report) {
    seen.insert(seen.end(), {report.result.loss, report.result.rate});
    return true;
  };
  run_steps(trainer, batches, 0, steps, observe, [&](int64_t /*step*/) { return !runs_ahead; });
  std::ranges::copy(whole_state(trainer), std::back_inserter(seen));
  return seen;
}

}  // namespace passl::test
