#include "train/step_runner.h"

namespace passl {

Store& StepRunner::store() {
  if (!store_) store_ = std::make_unique<Store>(plan_.backend(), plan_.variables());
  return *store_;
}

void StepRunner::prepare() {
  if (transfers_) return;
  std::byte* const arena = arena_.emplace(plan_.backend().allocate(plan_.activation_bytes())).get();
  for (Executor* executor : plan_.programs().all()) executor->bind(store(), arena);

  transfers_ = std::make_unique<HostTransfers>(plan_.backend(), store());
}

void StepRunner::compute_gradients(int64_t index, const Batch& batch) {
  prepare();
  if (ProcessGroup* const process_group = any_process_group()) process_group->set_step(index + 1);
  plan_.update_strategy().before_gradients(*store_, index);
  plan_.feed().send(*transfers_, batch);
  plan_.feed().send_draws(*transfers_, index, plan_.partition().own().first);
  for (const Step::Scheduled& scalar : plan_.method_schedules())
    transfers_->send(*scalar.variable, scalar.schedule(index));
  for (const auto& executor : plan_.programs().gradients) executor->run();
}

void StepRunner::update_state(int64_t index, UpdateOptions options) {
  const StepPrograms& programs = plan_.programs();
  const StepOutputs& outputs = plan_.outputs();
  for (const Step::Scheduled& scalar : plan_.update_schedules())
    transfers_->send(*scalar.variable, scalar.schedule(index));
  for (int64_t i = 0; i < options.repeats; ++i) programs.update->run();
  if (programs.adapt_loss_scale) {
    programs.adapt_loss_scale->run();
    transfers_->request(*outputs.loss_scale);
  }
  for (const Variable* scalar : {outputs.loss, outputs.gradient_norm, outputs.commit})
    transfers_->request(*scalar);
  for (const Variable& sample : outputs.samples) {
    if (options.is_sampled && sample.type.elements() > 0) transfers_->request(sample);
  }
  in_flight_[launched_++ % in_flight_.size()] = {plan_.rate(index), options.is_sampled};
}

StepResult StepRunner::collect() {
  const auto wait = watch_collectives();
  const StepOutputs& outputs = plan_.outputs();
  const InFlight step = in_flight_[collected_++ % in_flight_.size()];
  StepResult result{.loss = transfers_->collect(*outputs.loss),
                    .gradient_norm = transfers_->collect(*outputs.gradient_norm),
                    .rate = step.rate,
                    .committed = transfers_->collect(*outputs.commit) != 0};
  if (outputs.loss_scale != nullptr) result.loss_scale = transfers_->collect(*outputs.loss_scale);
  if (!step.is_sampled) return result;
  for (const Variable& variable : outputs.samples) {
    Sample& sample = result.samples.emplace_back(Sample{.columns = variable.type.columns()});
    if (variable.type.elements() > 0) sample.values = transfers_->collect_all(variable);
  }
  return result;
}

void StepRunner::gather_optimizer_state() {
  UpdateStrategy& strategy = plan_.update_strategy();
  if (!strategy.store_is_current()) strategy.gather_state(*store_);
}

std::shared_ptr<void> StepRunner::watch_collectives() const {
  ProcessGroup* const process_group = any_process_group();
  if (process_group == nullptr || !plan_.backend().runs_ahead()) return {};
  // NCCL's guide warns that captured and plain calls on two communicators may deadlock.
  const bool has_two = plan_.parallel_config().links().size() > 1;
  return process_group->waiting(
      has_two ? "the step's NCCL calls (if they hang, try -o cuda.graph=false)"
              : "the step's NCCL collectives");
}

/// The watchdog covers the whole job, so it can be reached through any of this rank's groups.
ProcessGroup* StepRunner::any_process_group() const {
  const ParallelConfig& config = plan_.parallel_config();
  for (const Communicator* any :
       {config.communicator, config.stages.communicator, config.tensor_ranks}) {
    if (any != nullptr) return &any->process_group();
  }
  return nullptr;
}

}  // namespace passl
