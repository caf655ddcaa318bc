// G ← G·min(1, limit/(‖G‖ + 10⁻⁶)), with the norm over all parameters. This is PyTorch's clip_grad_norm_.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Clip {
  static Names keys() { return {"clip"}; }

  double limit = 1;
  double epsilon = 1e-6;

  static std::optional<Clip> of(const Case& /*c*/, const Field& update) {
    return update.has("clip") ? std::optional(Clip{update["clip"].positive()}) : std::nullopt;
  }

  void record(Step& step) const {
    for (Trained& p : step.parameters) p.G = allow(Allowance::counted_as_numbers, p.G, {}, {1});
    const Value most = constant(limit);
    const Value divisor = step.norm_of_G() + constant(epsilon);
    const Value factor = allow(Allowance::clip_factor, most / math::max(most, divisor), {divisor}, {limit});
    for (Trained& p : step.parameters) p.G = factor * p.G;
  }
};

}  // namespace sgdref::stages
