// Translates the sections `Optimizer` and `LRScheduler` into our `optimizer` and `schedule`.

#include "recipe/passl/parameter_names.h"
#include "recipe/passl/rates.h"
#include "recipe/passl/tasks/sections.h"

namespace passl::tasks {
namespace {

/// One of PASSL's schedules. Its lengths are in epochs, and its rates are shares of `peak`.
struct Scheduler {
  enum Kind : uint8_t { constant, cosine, steps };

  double peak = 0;
  Kind kind = constant;
  double warmup = 0;
  double first = 0;
  double last = 0;
  bool has_warmup_prefix = false;  // whether the cosine begins when the warm-up is over
  std::vector<double> milestones{};
  double gamma = 1;

  /// Whether the two differ by no more than a factor.
  bool is_shaped_like(const Scheduler& other) const {
    const auto text = [](const Scheduler& s) {
      return list_of({static_cast<double>(s.kind), s.warmup, s.first, s.last,
                      s.has_warmup_prefix ? 1.0 : 0.0, s.gamma}) +
             list_of(s.milestones);
    };
    return text(*this) == text(other);
  }
};

/// Reads `key` of `owner`, which is a constant rate or the section of a scheduler.
Scheduler read_scheduler(Options& owner, const char* key, bool by_epoch, const Translation& out) {
  if (!owner.is_map(key)) return {.peak = required_number(owner, key, kNonNegative)};
  Options section = owner.section(key);
  const std::string name = section.choice("name", {"TimmCosine", "MultiStepDecay"}, {""});
  Scheduler result{.peak = required_number(section, "learning_rate", kPositive)};
  section.choice("decay_unit", {"step", "epoch"}, {"step"});  // the caller has settled the unit
  if (section.integer("last_epoch", {-1, 1e9}, {-1}) > 0)
    section.refuse("last_epoch", "a schedule starts with its run. Use 0, and --resume to go on");
  if (name == "MultiStepDecay") {
    result.kind = Scheduler::steps;
    for (const double milestone : section.numbers("milestones", 0, kNonNegative, {}))
      result.milestones.push_back(by_epoch ? milestone : in_epochs(milestone, out));
    result.gamma = required_number(section, "gamma", kFraction);
    return result;
  }
  result.kind = Scheduler::cosine;
  result.warmup = section.number("warmup_epoch", kNonNegative, {0});
  result.first = section.number("warmup_start_lr", kNonNegative, {0}) / result.peak;
  result.last = section.number("eta_min", kNonNegative, {0}) / result.peak;
  result.has_warmup_prefix = section.flag("warmup_prefix", {false});
  return result;
}

void write_schedule(const Scheduler& scheduler, bool by_epoch, Translation& out) {
  const double peak = scheduler.peak;
  out.set("schedule.every", "{}", by_epoch ? "epoch" : "step");
  if (scheduler.kind == Scheduler::steps)
    return write_step_schedule(peak, scheduler.milestones, scheduler.gamma, out);
  if (scheduler.kind == Scheduler::constant) {
    out.set("optimizer.lr", "{}", peak);
    return out.set("schedule", "{{name: constant, warmup_epochs: 0}}");
  }
  Cosine{.peak = peak,
         .length = out.scale.epochs,
         .warmup = scheduler.warmup,
         .first = scheduler.first * peak,
         .last = scheduler.last * peak}
      .write(out);
  if (scheduler.warmup == 0) return;
  if (by_epoch) out.add_departure("the warm-up rises with every step, not once in an epoch");
  if (!scheduler.has_warmup_prefix)
    out.add_departure("the cosine begins when the warm-up is over, as with warmup_prefix: True");
}

/// Returns the text with which the names of a group's parameters begin. PASSL matches a regular
/// expression there, and this takes those that are plain text.
std::string read_name_start(Options& group) {
  const std::string name = group.text("name");
  const std::string expression = group.text("regular_exp");
  if (name.empty()) group.refuse("name", "PASSL needs it. Give the start of the parameters' names");
  std::string start = expression.empty() ? name : expression;
  if (start.starts_with('^')) start.erase(0, 1);
  if (start.ends_with(".*")) start.resize(start.size() - 2);
  for (size_t at = 0; (at = start.find("\\.")) != std::string::npos;) start.erase(at, 1);
  if (start.find_first_of("\\^$*+?()[]{}|'") != std::string::npos)
    group.refuse(expression.empty() ? "name" : "regular_exp",
                 "only the plain start of a name can be translated. Use optimizer.groups");
  return start;
}

void translate_groups(Options& optimizer, const Scheduler& shared, bool by_epoch,
                      Translation& out) {
  std::vector<std::string> groups;
  for (Options& group : optimizer.sections("param_groups", {Setting{Setting::list}})) {
    const std::string start = read_name_start(group);
    double scale = group.number("lr_scale", kNonNegative, {1});
    bool is_constant = false;
    if (group.is_set("lr")) {
      const Scheduler own = read_scheduler(group, "lr", by_epoch, out);
      is_constant = own.kind == Scheduler::constant;
      if (shared.peak == 0 || (!is_constant && !own.is_shaped_like(shared)))
        group.refuse("lr", "it must be a number, or the optimiser's schedule times a factor");
      scale *= own.peak / shared.peak;
    } else {
      group.unused("lr", "");
    }
    const std::vector<std::string> patterns = patterns_from(start, out);
    std::string text = fmt::format("match: {}, lr_scale: {:.12g}, constant_lr: {}",
                                   list_of_patterns(patterns), scale, is_constant);
    if (!out.ours().find("optimizer.exempt")->children.empty()) {
      group.unused("weight_decay", "with no_weight_decay_name, PASSL takes the optimiser's too");
    } else if (const auto decay = group.optional_number("weight_decay", kNonNegative)) {
      text += fmt::format(", weight_decay: {}", *decay);
    }
    if (patterns.empty()) {
      out.add_departure("the group '{}' selects nothing here. optimizer.groups takes our names",
                        start);
    } else {
      groups.push_back(text);
    }
  }
  out.set("optimizer.groups", "{}", list_of_maps(groups));
  if (translate_layer_decay(optimizer, out) && !groups.empty())
    optimizer.refuse("layer_decay", "there are param_groups too. Give each of them an lr_scale");
}

void translate_clipping(Options& optimizer, Translation& out) {
  const bool clips = optimizer.is_set("grad_clip");
  Options clip = optimizer.section("grad_clip");
  clip.choice("name", {"ClipGradByGlobalNorm"}, {"ClipGradByGlobalNorm"});
  const double limit = clip.number("clip_norm", kPositive, {1});
  out.set("optimizer.clip_grad_norm", "{}", clips ? limit : 0);
  // With both keys, PASSL scales every gradient by at most 1, which is plain clipping too.
  const std::optional<double> most = clip.optional_number("clip_norm_max", {.low = 1});
  if (clip.flag("always_clip", {false}) && most != 1)
    clip.refuse("always_clip", "a short gradient is never stretched. Use False");
  if (!clip.words("no_clip_list", {}).empty())
    clip.refuse("no_clip_list", "the whole gradient is clipped. Use []");
  if (clips) out.add_departure("grad_clip limits the whole gradient, not that of each group");
}

void translate_rule(Options& optimizer, Translation& out) {
  const std::string name = optimizer.choice("name", {"Momentum", "MomentumLARC", "AdamW"}, {""});
  out.set("optimizer.weight_decay", "{}", optimizer.number("weight_decay", kNonNegative, {0}));
  translate_exemptions(optimizer, "no_weight_decay_name", out);
  // These choose only how Paddle stores its tensors. Here the optimiser's are flat, and in fp32.
  for (const char* key : {"tensor_fusion", "use_master_param", "exp_avg_force_fp32"})
    optimizer.flag(key, {true});
  if (name == "AdamW") {
    const std::vector<double> betas = optimizer.numbers("betas", 2, kFraction, {{0.9, 0.999}});
    out.set("optimizer", "{{name: adamw, momentum: {}, beta2: {}}}", betas[0], betas[1]);
    return set_epsilon(optimizer.number("eps", kPositive, {1e-8}), out);
  }
  out.set("optimizer", "{{name: {}, momentum: {}, nesterov: false}}",
          name == "Momentum" ? "sgd" : "larc", optimizer.number("momentum", kFraction, {0.9}));
  if (name == "Momentum") return;
  out.set("optimizer", "{{trust_coefficient: {}, clip_trust: {}}}",
          optimizer.number("trust_coefficient", kPositive, {0.02}), optimizer.flag("clip", {true}));
  set_epsilon(optimizer.number("eps", kNonNegative, {1e-8}), out);
  if (!out.ours().find("optimizer.exempt")->children.empty())
    out.add_departure("LARC does not rescale the parameters that no_weight_decay_name exempts");
}

}  // namespace

void translate_optimization(Options& root, Translation& out) {
  Options optimizer = root.section("Optimizer");
  translate_rule(optimizer, out);
  translate_clipping(optimizer, out);

  // LRScheduler decides the unit whenever it is there, but the optimiser's `lr` replaces its rates.
  const bool has_section = root.is_map("LRScheduler");
  std::string unit = optimizer.choice("lr_decay_unit", {"step", "epoch"}, {"step"});
  if (has_section)
    unit = root.section("LRScheduler").choice("decay_unit", {"step", "epoch"}, {"step"});
  const bool by_epoch = unit == "epoch";
  const bool has_own = optimizer.is_set("lr") || !has_section;
  const Scheduler scheduler = has_own ? read_scheduler(optimizer, "lr", by_epoch, out)
                                      : read_scheduler(root, "LRScheduler", by_epoch, out);
  (has_own ? root : optimizer).unused(has_own ? "LRScheduler" : "lr", "Optimizer.lr has the rates");
  write_schedule(scheduler, by_epoch, out);
  translate_groups(optimizer, scheduler, by_epoch, out);
  check_rate(out);
}

}  // namespace passl::tasks
