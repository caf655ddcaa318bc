// G ← G + λx, for all parameters, as in PyTorch's optim.SGD and geoopt's RiemannianSGD.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct WeightDecay {
  static constexpr std::array<std::string_view, 1> keys{"weight_decay"};

  double lambda = 0;

  static std::optional<WeightDecay> of(const Case& /*c*/, const Field& update) {
    const double lambda = update.has("weight_decay") ? update["weight_decay"].non_negative() : 0;
    return lambda > 0 ? std::optional(WeightDecay{lambda}) : std::nullopt;
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    const S c = math::constant<S>(lambda);
    step.G.assign([c](const S& Gi, const S& xi) { return Gi + c * xi; }, step.G, step.x);
  }
};

}  // namespace sgdref::stages
