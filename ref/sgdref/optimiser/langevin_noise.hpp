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

  template <Scalar S>
  void apply(Step<S>& step) const {
    if (step.eta == 0) return;  // a schedule may touch zero, and then there is neither drift nor noise
    Matrix<double> Xi;
    step.inputs.noise(step.t, Xi);
    const S size = math::constant<S>([&] { return math::sqrt(S(S(2.0) / (S(beta) * S(std::abs(step.eta))))); });
    step.G.assign([size](const S& Gi, double xi) { return Gi - size * S(xi); }, step.G, Xi);
  }
};

}  // namespace sgdref::stages
