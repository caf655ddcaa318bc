// The trained second layer and bias move at a multiple of the step size.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct SecondLayerRate {
  static Names keys() { return {"second_layer_rate"}; }

  double rate = 1;

  static std::optional<SecondLayerRate> of(const Case& c, const Field& update) {
    const double rate = update.has("second_layer_rate") ? update["second_layer_rate"].non_negative() : 1;
    if (rate == 1) return {};
    if (c.model.further.empty() || c.model.custom)
      update["second_layer_rate"].refuse("has no meaning without model.train");
    return SecondLayerRate{rate};
  }

  void record(Step& step) const {
    for (Trained& p : std::span(step.parameters).subspan(1)) p.U = constant(rate) * p.U;
  }
};

}  // namespace sgdref::stages
