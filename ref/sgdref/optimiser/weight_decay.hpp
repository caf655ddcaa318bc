// G ← G + λx, for all parameters, as in PyTorch's optim.SGD and geoopt's RiemannianSGD.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct WeightDecay {
  static Names keys() { return {"weight_decay"}; }

  double lambda = 0;

  static std::optional<WeightDecay> of(const Case& /*c*/, const Field& update) {
    const double lambda = update.has("weight_decay") ? update["weight_decay"].non_negative() : 0;
    return lambda > 0 ? std::optional(WeightDecay{lambda}) : std::nullopt;
  }

  void record(Step& step) const {
    for (Trained& p : step.parameters) p.G = p.G + constant(lambda) * p.x;
  }
};

}  // namespace sgdref::stages
