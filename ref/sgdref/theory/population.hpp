// Population dynamics on the sphere: the overlap m when the sample loss is replaced by its mean φ(m).
// Time is τ = ηt. `delta` = ηN adds the shrinkage that noise causes, to first order.
#pragma once

#include <optional>

#include "sgdref/model/model.hpp"

namespace sgdref {

// m ← (m − ηφ'(m)(1 − m²)) / √(1 + η²φ'(m)²(1 − m²)).
Quad population_step(const Model& model, Quad m, Quad eta);

struct Flow {
  const Model& model;
  double delta = 0;  // 0 for the flow without noise
  double N = 0;
  double batch = 1;

  // dm/dτ = −φ'(m)(1 − m²) − (δ/2) m V(m)/B, and less near the pole, where a large batch's step overshoots.
  [[nodiscard]] double velocity(double m) const;
  [[nodiscard]] std::vector<double> at(double m0, const std::vector<double>& times) const;
  // Where the flow from m0 comes to rest.
  [[nodiscard]] double plateau(double m0) const;
  // The time from m0 to a larger overlap below the plateau.
  [[nodiscard]] double time_to(double m0, double target) const;
};

// The largest δ at which the drift beats the shrinkage all the way from m0 to the target; 0 if there is none.
double largest_usable_delta(const Model& model, double N, double m0, double target, double batch = 1);

// The δ past which even a step without noise overshoots its resting point ρ by more than it had to go.
double largest_stable_delta(const Model& model, double N, double rho);

}  // namespace sgdref
