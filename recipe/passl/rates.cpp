#include "recipe/passl/rates.h"

#include <algorithm>
#include <cmath>

namespace passl {
namespace {

bool has_other_optimizer(const Translation& out) {
  const Setting* name = out.overridden("optimizer.name");
  return name != nullptr && name->value != out.ours().find("optimizer.name")->value;
}

}  // namespace

void Cosine::write(Translation& out) const {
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

void write_step_schedule(double rate, const std::vector<double>& milestones, double gamma,
                         Translation& out) {
  out.set("optimizer.lr", "{}", rate);
  out.set("schedule", "{{name: step, warmup_epochs: 0, milestones: {}, gamma: {}}}",
          list_of(milestones), gamma);
}

void set_epsilon(double epsilon, Translation& out) {
  if (!has_other_optimizer(out)) out.set("optimizer.epsilon", "{}", epsilon);
}

void check_rate(Translation& out) {
  if (out.overridden("optimizer.lr") != nullptr) return;
  const std::string rate = out.ours().find("optimizer.lr")->value;
  if (out.overridden("optimizer.base_lr") != nullptr || has_other_optimizer(out)) {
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

}  // namespace passl
