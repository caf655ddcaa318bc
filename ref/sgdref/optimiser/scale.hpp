// U ← −ηG.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Scale {
  static std::optional<Scale> of(const Case& /*c*/, const Field& /*update*/) { return Scale{}; }

  static void record(Step& step) {
    for (Trained& p : step.parameters) p.U = -step.eta * p.G;
  }
};

}  // namespace sgdref::stages
