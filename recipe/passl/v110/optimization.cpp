// Translates PASSL's optimisers, learning-rate schedulers and their hooks into our sections
// `optimizer` and `schedule`.

#include <cmath>

#include "core/support/text.h"
#include "recipe/passl/parameter_names.h"
#include "recipe/passl/rates.h"
#include "recipe/passl/v110/sections.h"

namespace passl::v110 {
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

/// Unlike LARS, AdamW looks for the patterns of `exclude_from_weight_decay` in the model's names.
void translate_adamw(Options& optimizer, Translation& out) {
  out.set("optimizer", "{{name: adamw, momentum: {}, beta2: {}, weight_decay: {}}}",
          optimizer.number("beta1", kFraction, {0.9}),
          optimizer.number("beta2", kFraction, {0.999}),
          optimizer.number("weight_decay", kNonNegative, {0.01}));
  set_epsilon(optimizer.number("epsilon", kPositive, {1e-8}), out);
  translate_exemptions(optimizer, "exclude_from_weight_decay", out);
  if (!translate_layer_decay(optimizer, out)) return;
  // With a layer decay, PASSL exempts every vector as well.
  std::vector<std::string> exempt{"biases", "norms"};
  for (const Setting& item : out.ours().find("optimizer.exempt")->children)
    exempt.push_back(item.value);
  out.set("optimizer.exempt", "{}", list_of_patterns(exempt));
}

void translate_optimizer(Options optimizer, Translation& out) {
  std::vector<std::string> names{"Momentum", "LarsMomentumOptimizer"};
  if (out.model.vit_depth > 0) names = {"AdamW", "Momentum"};
  const std::string name = optimizer.choice("name", names, {""});
  out.set("optimizer", "{{groups: [], clip_grad_norm: 0}}");
  if (optimizer.is_set("grad_clip")) {
    Options clip = optimizer.section("grad_clip");
    clip.choice("name", {"global_norm"}, {""});
    out.set("optimizer.clip_grad_norm", "{}", required_number(clip, "value", kPositive));
  }
  if (name == "AdamW") return translate_adamw(optimizer, out);
  out.set("optimizer.momentum", "{}", optimizer.number("momentum", kFraction, {0.9}));
  if (name == "Momentum") {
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
  set_epsilon(epsilon, out);
  if (decay == 0)
    out.add_departure(
        "LARS rescales although its decay is 0, as in the paper. Most of Paddle's versions do not");
}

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
      std::llround(static_cast<double>(out.scale.images) * out.written_or("epochs", 0) / steps);
  return {.peak = peak,
          .length = out.scale.epochs * (length / steps),
          .warmup = warmup / steps_per_epoch,
          .first = scheduler.number("start_lr", kNonNegative, {0}),
          .last = scheduler.number("eta_min", kNonNegative, {0})};
}

/// Reads a warm-up, and the cosine that begins when it is over. Both lengths count epochs.
Cosine read_warmed_cosine(Options& scheduler, Translation& out) {
  Options cosine = scheduler.section("learning_rate");
  cosine.choice("name", {"CosineAnnealingDecay"}, {""});
  const double peak = required_number(cosine, "learning_rate", kNonNegative);
  const double warmup = required_number(scheduler, "warmup_steps", kNonNegative);
  if (const double end = required_number(scheduler, "end_lr", kNonNegative); end != peak)
    out.add_departure(
        "the warm-up ends at the cosine's rate of {}. PASSL's rises to {}, and then jumps to that",
        peak, end);
  const double papers = 1.5e-4 * static_cast<double>(out.scale.batch) / 256;
  if (out.model.name == "MAE_PRETRAIN" && out.overridden("optimizer.lr") == nullptr &&
      (peak < papers / 2 || peak > papers * 2)) {
    out.add_departure(
        "the rate of {} is kept, but the paper's for a batch of {} is {:.4g}. Set optimizer.lr for "
        "that",
        peak, out.scale.batch, papers);
  }
  return {.peak = peak,
          .length = warmup + required_number(cosine, "T_max", kPositive),
          .warmup = warmup,
          .first = required_number(scheduler, "start_lr", kNonNegative),
          .last = cosine.number("eta_min", kNonNegative, {0})};
}

/// Returns the number of iterations that the recipe assumes an epoch to have.
double translate_schedule(Options scheduler, bool by_epoch, Translation& out) {
  const std::string name =
      scheduler.choice("name",
                       {"MultiStepDecay", "CosineAnnealingDecay", "CosineWarmup", "Cosinesimclr",
                        "simclrCosineWarmup", "ByolLRScheduler", "LinearWarmup"},
                       {""});
  double steps_per_epoch =
      static_cast<double>(out.scale.images) / static_cast<double>(out.scale.batch);
  if (name == "MultiStepDecay") {
    write_step_schedule(required_number(scheduler, "learning_rate", kNonNegative),
                        scheduler.numbers("milestones", 0, kNonNegative, {}),
                        scheduler.number("gamma", kFraction, {0.1}), out);
  } else if (name == "LinearWarmup") {
    read_warmed_cosine(scheduler, out).write(out);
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

}  // namespace passl::v110
