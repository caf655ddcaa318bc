// U ← −ηG.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Scale {
  static std::optional<Scale> of(const Case& /*c*/, const Field& /*update*/) { return Scale{}; }

  template <Scalar S>
  void apply(Step<S>& step) const {
    const S minus_eta = -math::constant<S>(step.eta);
    step.U.assign([minus_eta](const S& Gi) { return minus_eta * Gi; }, step.G);
  }
};

}  // namespace sgdref::stages
