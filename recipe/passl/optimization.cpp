#include <algorithm>
#include <cmath>

#include "core/support/text.h"
#include "recipe/passl/translation.h"

namespace passl {
namespace {

/// PASSL looks for each pattern in Paddle's internal names.
std::string exemptions(Options& optimizer, Translation& out) {
  constexpr const char* kKey = "exclude_from_weight_decay";
  std::vector<std::string> kinds;
  for (const std::string& pattern : optimizer.words(kKey, {})) {
    const auto is_in = [&](std::string_view name) {
      return name.find(pattern) != std::string_view::npos;
    };
    const bool norms = is_in("batch_norm2d_0.w_0");
    const bool biases = is_in("linear_0.b_0");
    if (is_in("conv2d_0.w_0") || is_in("linear_0.w_0"))
      optimizer.refuse(
          kKey,
          "only biases (.b_0) and batch_norm can be named here. Use optimizer.exempt for others");
    if (!norms && !biases) {
      if (out.overridden("optimizer.exempt") == nullptr)
        out.depart(
            "'{}' in {} excludes nothing, as in PASSL. optimizer.exempt: [biases, norms] would",
            pattern, kKey);
      continue;
    }
    kinds.emplace_back(norms ? "norms" : "biases");
  }
  return join(kinds);
}

void translate_optimizer(Options optimizer, Translation& out) {
  const bool is_lars =
      optimizer.choice("name", {"Momentum", "LarsMomentumOptimizer"}, {""}) != "Momentum";
  out.set("optimizer", "{{momentum: {}, groups: []}}",
          optimizer.number("momentum", kFraction, {0.9}));
  if (optimizer.is_set("grad_clip")) {
    Options clip = optimizer.section("grad_clip");
    clip.choice("name", {"global_norm"}, {""});
    out.set("optimizer.clip_grad_norm", "{}", required_number(clip, "value", kPositive));
  }
  if (!is_lars) {
    return out.set("optimizer", "{{name: sgd, weight_decay: {}, nesterov: {}, exempt: []}}",
                   optimizer.number("weight_decay", kNonNegative, {0}),
                   optimizer.flag("use_nesterov", {false}));
  }
  const double decay = optimizer.number("lars_weight_decay", kNonNegative, {5e-4});
  const double trust = optimizer.number("lars_coeff", kPositive, {0.001});
  const double epsilon = optimizer.number("epsilon", kNonNegative, {0});
  out.set("optimizer",
          "{{name: original_lars, weight_decay: {}, trust_coefficient: {}, exempt: [{}]}}", decay,
          trust, exemptions(optimizer, out));
  const Setting* other = out.overridden("optimizer.name");  // AdamW's epsilon is another thing
  if (other == nullptr || other->value == "original_lars")
    out.set("optimizer.epsilon", "{}", epsilon);
  if (decay == 0)
    out.depart(
        "LARS rescales although its decay is 0, as in the paper. Most of Paddle's versions do not");
}

/// In epochs, and with rates as they are.
struct Cosine {
  double peak;
  double length;
  double warmup = 0;
  double first = 0;
  double last = 0;

  void write(Translation& out) const {
    const auto share = [&](double rate) { return peak > 0 ? std::min(1.0, rate / peak) : 0; };
    const double rise = std::min(warmup, out.epochs);
    if (rise < warmup) out.depart("the warm-up is cut to the {} epochs of the run", out.epochs);
    out.set("optimizer.lr", "{}", peak);
    out.set("schedule", "{{name: cosine, warmup_epochs: {}, warmup_start: {}, final: {}}}", rise,
            share(first), share(last));
    if (length != out.epochs) out.set("schedule.end_epoch", "{}", length);
    if (length > out.epochs)
      out.depart(
          "the cosine ends at epoch {:.4g}, after the run does. Set schedule.end_epoch to {} for "
          "it to reach its end",
          length, out.epochs);
    if (length < out.epochs)
      out.depart("the rate stays at its lowest after epoch {:.4g}, and does not rise again",
                 length);
  }
};

Cosine read_simclr_cosine(Options& scheduler, Translation& out) {
  const auto batch = static_cast<double>(out.batch);
  const bool is_linear =
      scheduler.choice("learning_rate_scaling", {"linear", "sqrt"}, {"linear"}) == "linear";
  const double peak = required_number(scheduler, "end_lr", kNonNegative) *
                      (is_linear ? batch / 256 : std::sqrt(batch));
  pass_over(scheduler, {"T_max", "start_lr"}, "PASSL's SimCLR schedule does not use them either");
  scheduler.unused("total_images", "schedules follow the real batch and data");
  if (out.overridden("optimizer.lr") == nullptr) {
    out.depart(
        "the rate peaks at {:.4g}: PASSL's rule, for the real batch of {} where PASSL assumes 8 "
        "ranks. The paper's would be {:.4g}: set optimizer.lr if it diverges",
        peak, out.batch, is_linear ? 0.3 * batch / 256 : 0.075 * std::sqrt(batch));
  }
  out.published_batch = out.batch;
  return {peak, out.epochs, scheduler.number("warmup_epochs", kNonNegative, {0})};
}

/// Counts of iterations were written for one batch on one dataset, so they are taken as shares of
/// the run. PixPro's T_max leaves the warm-up out.
Cosine read_counted_cosine(Options& scheduler, double& steps_per_epoch, Translation& out) {
  const double peak = required_number(scheduler, "learning_rate", kNonNegative);
  const double length = required_number(scheduler, "T_max", kPositive);
  const double warmup = scheduler.number("warmup_steps", {0, length}, {0});
  const double steps = length + (out.model == "PixPro" ? warmup : 0);
  steps_per_epoch = steps / out.epochs;
  out.depart("the schedule's {} iterations are stretched over the {} epochs", steps, out.epochs);
  if (scheduler.number("end_lr", kNonNegative, {peak}) != peak)
    out.depart("the warm-up ends at learning_rate, not at end_lr");
  out.published_batch = std::llround(static_cast<double>(out.images) * out.written_epochs / steps);
  return {peak, out.epochs * (length / steps), warmup / steps_per_epoch,
          scheduler.number("start_lr", kNonNegative, {0}),
          scheduler.number("eta_min", kNonNegative, {0})};
}

/// Returns the iterations that the recipe takes an epoch to have.
double translate_schedule(Options scheduler, bool by_epoch, Translation& out) {
  const std::string name =
      scheduler.choice("name",
                       {"MultiStepDecay", "CosineAnnealingDecay", "CosineWarmup", "Cosinesimclr",
                        "simclrCosineWarmup", "ByolLRScheduler"},
                       {""});
  double steps_per_epoch = static_cast<double>(out.images) / static_cast<double>(out.batch);
  if (name == "MultiStepDecay") {
    std::vector<std::string> milestones;
    for (const double epoch : scheduler.numbers("milestones", 0, kNonNegative, {}))
      milestones.push_back(fmt::format("{}", epoch));
    out.set("optimizer.lr", "{}", required_number(scheduler, "learning_rate", kNonNegative));
    out.set("schedule", "{{name: step, warmup_epochs: 0, milestones: [{}], gamma: {}}}",
            join(milestones), scheduler.number("gamma", kFraction, {0.1}));
  } else if (name == "simclrCosineWarmup" ||
             (name == "CosineWarmup" && scheduler.is_set("warmup_epochs"))) {
    if (name == "CosineWarmup")
      out.depart("the scheduler is simclrCosineWarmup, whose keys these are");
    read_simclr_cosine(scheduler, out).write(out);
  } else if (name == "CosineWarmup" || (name == "Cosinesimclr" && !by_epoch)) {
    read_counted_cosine(scheduler, steps_per_epoch, out).write(out);
  } else if (name == "ByolLRScheduler") {
    pass_over(scheduler, {"total_image", "total_batch"},
              "schedules follow the real batch and data");
    Cosine{required_number(scheduler, "end_lr", kNonNegative),
           required_number(scheduler, "total_steps", kPositive),
           scheduler.number("warmup_steps", kNonNegative, {0}),
           scheduler.number("start_lr", kNonNegative, {0})}
        .write(out);
  } else {
    Cosine{.peak = required_number(scheduler, "learning_rate", kNonNegative),
           .length = required_number(scheduler, "T_max", kPositive),
           .last = scheduler.number("eta_min", kNonNegative, {0})}
        .write(out);
  }
  out.set("schedule.every", "{}", by_epoch ? "epoch" : "step");
  return steps_per_epoch;
}

/// A rate is written for one optimiser and one batch.
void check_rate(Translation& out) {
  if (out.overridden("optimizer.lr") != nullptr) return;
  const Setting* name = out.overridden("optimizer.name");
  const std::string rate = out.ours().find("optimizer.lr")->value;
  if (out.overridden("optimizer.base_lr") != nullptr ||
      (name != nullptr && name->value != out.ours().find("optimizer.name")->value)) {
    out.set("optimizer.lr", "auto");
    out.depart("the rate is not the recipe's {}, but follows from optimizer.base_lr", rate);
  } else if (std::abs(static_cast<double>(out.published_batch) / static_cast<double>(out.batch) -
                      1) > 0.05) {
    out.depart(
        "the rate of {} seems meant for a batch of about {}, and the batch here is {}. Check "
        "optimizer.lr and passl_ranks",
        rate, out.published_batch, out.batch);
  }
}

}  // namespace

void translate_optimization(Options& root, Translation& out) {
  translate_optimizer(root.section("optimizer"), out);
  Options pace = root.section("lr_config");
  pace.choice("name", {"LRSchedulerHook"}, {"LRSchedulerHook"});
  const double steps_per_epoch =
      translate_schedule(root.section("lr_scheduler"),
                         pace.choice("unit", {"iter", "epoch"}, {"iter"}) == "epoch", out);

  check_rate(out);

  Options hook = root.section("optimizer_config");
  std::vector<std::string> names{"OptimizerHook"};
  if (out.model == "SimSiam") names.emplace_back("SimsiamOptimizerHook");
  if (out.model == "SwAV") names.emplace_back("SwAVOptimizerHook");
  const std::string name = hook.choice("name", names, {"OptimizerHook"});
  if (name == "SimsiamOptimizerHook")
    out.set("optimizer.groups", "[{{match: predictor.*, constant_lr: true}}]");
  if (name == "SwAVOptimizerHook")
    out.set("method.freeze_epochs", "{}",
            required_number(hook, "freeze_prototypes_iters", kNonNegative) / steps_per_epoch);
}

}  // namespace passl
