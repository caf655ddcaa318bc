// G ← G·min(1, limit/(‖G‖ + ε)), with the norm over all parameters. PyTorch's clip_grad_norm_ has ε = 10⁻⁶, and
// optax 0.
#pragma once

#include "sgdref/optimiser/schedule.hpp"

namespace sgdref::stages {

struct Clip {
  static Names keys() { return {"clip", "clip_epsilon"}; }

  double limit = 1;
  double epsilon = 1e-6;
  Schedule limits, epsilons;

  static std::optional<Clip> of(const Case& c, const Field& update) {
    if (!update.has("clip") && update.has("clip_epsilon"))
      update["clip_epsilon"].refuse("has no meaning without update.clip");
    if (!update.has("clip")) return {};
    Clip clip;
    clip.limit = clip.limits.read(c, update["clip"], &Field::positive);
    if (update.has("clip_epsilon"))
      clip.epsilon = clip.epsilons.read(c, update["clip_epsilon"], &Field::non_negative);
    return clip;
  }

  void record(Step& step) const {
    for (Trained& p : step.parameters) p.G = allow(Allowance::counted_as_numbers, p.G, {}, {1});
    const Value most = limits.or_fixed(limit);
    const Value divisor = step.norm_of_G() + epsilons.or_fixed(epsilon);
    const Value factor = allow(Allowance::clip_factor, most / math::max(most, divisor), {divisor, most});
    for (Trained& p : step.parameters) p.G = factor * p.G;
  }
};

}  // namespace sgdref::stages
