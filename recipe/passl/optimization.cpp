// Translates PASSL's optimisers, learning-rate schedulers and their hooks into our sections
// `optimizer` and `schedule`.

#include <algorithm>
#include <cmath>

#include "core/support/text.h"
#include "recipe/passl/translation.h"

namespace passl {
namespace {

/// Returns the items of our `optimizer.exempt`. PASSL looks for each pattern in Paddle's internal
/// parameter names, so a pattern is classified by trying it on one such name of each kind.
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
        out.add_departure(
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
  // LARS's epsilon must not reach another optimiser, since AdamW gives that key another meaning.
  const Setting* other = out.overridden("optimizer.name");
  if (other == nullptr || other->value == "original_lars")
    out.set("optimizer.epsilon", "{}", epsilon);
  if (decay == 0)
    out.add_departure(
        "LARS rescales although its decay is 0, as in the paper. Most of Paddle's versions do not");
}

/// A cosine schedule with a linear warm-up. Lengths are in epochs, and rates are absolute.
struct Cosine {
  double peak;
  double length;
  double warmup = 0;
  double first = 0;  // the rate at which the warm-up starts
  double last = 0;   // the rate at which the cosine ends

  void write(Translation& out) const {
    const auto share = [&](double rate) { return peak > 0 ? std::min(1.0, rate / peak) : 0; };
    const double rise = std::min(warmup, out.scale.epochs);
    if (rise < warmup)
      out.add_departure("the warm-up is cut to the {} epochs of the run", out.scale.epochs);
    out.set("optimizer.lr", "{}", peak);
    out.set("schedule", "{{name: cosine, warmup_epochs: {}, warmup_start: {}, final: {}}}", rise,
            share(first), share(last));
    if (length != out.scale.epochs) out.set("schedule.end_epoch", "{}", length);
    if (length > out.scale.epochs)
      out.add_departure(
          "the cosine ends at epoch {:.4g}, after the run does. Set schedule.end_epoch to {} for "
          "it to reach its end",
          length, out.scale.epochs);
    if (length < out.scale.epochs)
      out.add_departure("the rate stays at its lowest after epoch {:.4g}, and does not rise again",
                        length);
  }
};

Cosine read_simclr_cosine(Options& scheduler, Translation& out) {
  const auto batch = static_cast<double>(out.scale.batch);
  const bool is_linear =
      scheduler.choice("learning_rate_scaling", {"linear", "sqrt"}, {"linear"}) == "linear";
  const double peak = required_number(scheduler, "end_lr", kNonNegative) *
                      (is_linear ? batch / 256 : std::sqrt(batch));
  ignore_keys(scheduler, {"T_max", "start_lr"}, "PASSL's SimCLR schedule does not use them either");
  scheduler.unused("total_images", "schedules follow the real batch and data");
  if (out.overridden("optimizer.lr") == nullptr) {
    out.add_departure(
        "the rate peaks at {:.4g}: PASSL's rule, for the real batch of {} where PASSL assumes 8 "
        "ranks. The paper's would be {:.4g}: set optimizer.lr if it diverges",
        peak, out.scale.batch, is_linear ? 0.3 * batch / 256 : 0.075 * std::sqrt(batch));
  }
  out.scale.published_batch = out.scale.batch;
  return {.peak = peak,
          .length = out.scale.epochs,
          .warmup = scheduler.number("warmup_epochs", kNonNegative, {0})};
}

/// Reads a cosine whose lengths count iterations. Those were written for one batch size and one
/// dataset, so they are taken as shares of the run, and `steps_per_epoch` is set to match. In
/// PixPro's recipes, T_max does not include the warm-up.
Cosine read_counted_cosine(Options& scheduler, double& steps_per_epoch, Translation& out) {
  const double peak = required_number(scheduler, "learning_rate", kNonNegative);
  const double length = required_number(scheduler, "T_max", kPositive);
  const double warmup = scheduler.number("warmup_steps", {0, length}, {0});
  const double steps = length + (out.model.name == "PixPro" ? warmup : 0);
  steps_per_epoch = steps / out.scale.epochs;
  out.add_departure("the schedule's {} iterations are stretched over the {} epochs", steps,
                    out.scale.epochs);
  if (scheduler.number("end_lr", kNonNegative, {peak}) != peak)
    out.add_departure("the warm-up ends at learning_rate, not at end_lr");
  out.scale.published_batch =
      std::llround(static_cast<double>(out.scale.images) * out.scale.written_epochs / steps);
  return {.peak = peak,
          .length = out.scale.epochs * (length / steps),
          .warmup = warmup / steps_per_epoch,
          .first = scheduler.number("start_lr", kNonNegative, {0}),
          .last = scheduler.number("eta_min", kNonNegative, {0})};
}

/// Returns the number of iterations that the recipe assumes an epoch to have.
double translate_schedule(Options scheduler, bool by_epoch, Translation& out) {
  const std::string name =
      scheduler.choice("name",
                       {"MultiStepDecay", "CosineAnnealingDecay", "CosineWarmup", "Cosinesimclr",
                        "simclrCosineWarmup", "ByolLRScheduler"},
                       {""});
  double steps_per_epoch =
      static_cast<double>(out.scale.images) / static_cast<double>(out.scale.batch);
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
      out.add_departure("the scheduler is simclrCosineWarmup, whose keys these are");
    read_simclr_cosine(scheduler, out).write(out);
  } else if (name == "CosineWarmup" || (name == "Cosinesimclr" && !by_epoch)) {
    read_counted_cosine(scheduler, steps_per_epoch, out).write(out);
  } else if (name == "ByolLRScheduler") {
    ignore_keys(scheduler, {"total_image", "total_batch"},
                "schedules follow the real batch and data");
    Cosine{.peak = required_number(scheduler, "end_lr", kNonNegative),
           .length = required_number(scheduler, "total_steps", kPositive),
           .warmup = scheduler.number("warmup_steps", kNonNegative, {0}),
           .first = scheduler.number("start_lr", kNonNegative, {0})}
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

/// A recipe's rate suits only its own optimiser and batch size. This drops the rate if the user has
/// chosen another optimiser or a base rate, and warns if the batch size differs by over 5%.
void check_rate(Translation& out) {
  if (out.overridden("optimizer.lr") != nullptr) return;
  const Setting* name = out.overridden("optimizer.name");
  const std::string rate = out.ours().find("optimizer.lr")->value;
  if (out.overridden("optimizer.base_lr") != nullptr ||
      (name != nullptr && name->value != out.ours().find("optimizer.name")->value)) {
    out.set("optimizer.lr", "auto");
    out.add_departure("the rate is not the recipe's {}, but follows from optimizer.base_lr", rate);
  } else if (std::abs(static_cast<double>(out.scale.published_batch) /
                          static_cast<double>(out.scale.batch) -
                      1) > 0.05) {
    out.add_departure(
        "the rate of {} seems meant for a batch of about {}, and the batch here is {}. Check "
        "optimizer.lr and passl_ranks",
        rate, out.scale.published_batch, out.scale.batch);
  }
}

}  // namespace

void translate_optimization(Options& root, Translation& out) {
  translate_optimizer(root.section("optimizer"), out);
  Options rate_hook = root.section("lr_config");
  rate_hook.choice("name", {"LRSchedulerHook"}, {"LRSchedulerHook"});
  const double steps_per_epoch =
      translate_schedule(root.section("lr_scheduler"),
                         rate_hook.choice("unit", {"iter", "epoch"}, {"iter"}) == "epoch", out);

  check_rate(out);

  Options hook = root.section("optimizer_config");
  std::vector<std::string> names{"OptimizerHook"};
  if (out.model.name == "SimSiam") names.emplace_back("SimsiamOptimizerHook");
  if (out.model.name == "SwAV") names.emplace_back("SwAVOptimizerHook");
  const std::string name = hook.choice("name", names, {"OptimizerHook"});
  if (name == "SimsiamOptimizerHook")
    out.set("optimizer.groups", "[{{match: predictor.*, constant_lr: true}}]");
  if (name == "SwAVOptimizerHook")
    out.set("method.freeze_epochs", "{}",
            required_number(hook, "freeze_prototypes_iters", kNonNegative) / steps_per_epoch);
}

}  // namespace passl
