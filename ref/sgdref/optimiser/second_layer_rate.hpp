// The trained second layer and bias move at a multiple of the step size.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct SecondLayerRate {
  static constexpr std::array<std::string_view, 1> keys{"second_layer_rate"};

  double rate = 1;

  static std::optional<SecondLayerRate> of(const Case& c, const Field& update) {
    const double rate = update.has(keys[0]) ? update[keys[0]].non_negative() : 1;
    if (rate == 1) return {};
    if (c.model.free_rows.empty()) update[keys[0]].refuse("has no meaning without model.train");
    return SecondLayerRate{rate};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    Matrix<S>& U = step.U;
    const S c = math::constant<S>(rate);
    for (std::size_t j = 0; j < U.columns(); ++j) {
      for (std::size_t i = U.rows() - step.model.free_rows.size(); i < U.rows(); ++i) U(i, j) = c * U(i, j);
    }
  }
};

}  // namespace sgdref::stages
