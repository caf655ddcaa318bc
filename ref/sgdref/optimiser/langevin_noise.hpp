// Langevin's noise, folded into the direction: −h∇L + √(2h/β)Ξ = −h(∇L − √(2/(βh))Ξ), where h is the step size.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct LangevinNoise {
  double beta = 1;

  static std::optional<LangevinNoise> of(const Case& c, const Field& /*update*/) {
    if (c.dynamics.kind != Dynamics::Kind::langevin) return {};
    return LangevinNoise{c.dynamics.beta};
  }

  void record(Step& step) const {
    const Inputs* inputs = &step.inputs;
    // A schedule may touch zero, and then there is neither drift nor noise.
    if (step.when([inputs](const Occasion& occasion) { return inputs->step_size(occasion.t) == 0; })) return;
    Trained& p = step.parameters[0];
    const Value h = math::max(step.eta, -step.eta);
    const Value size = math::constant<Value>([&] { return math::sqrt(Value(2.0) / (Value(beta) * h)); });
    p.G = p.G - size * Step::input("noise", p.rows, p.columns, std::cref(inputs->noise));
  }
};

}  // namespace sgdref::stages
