// The terms into which BGJ §4 splits a step on the sphere.
#pragma once

#include "kit/runs.hpp"

namespace sgdref::proofs {

// φ' by linear interpolation. The error, max|φ'''|/2¹⁷ away from m = ±1, is far below the standard errors here.
struct Slopes {
  Values table;

  explicit Slopes(const Model& model) {
    for (int i = 0; i <= 256; ++i) table.push_back(population_loss(model, i / 128.0 - 1, 1));
  }
  double operator()(double m) const {
    const double place = 128 * (m + 1);
    const int i = std::clamp(static_cast<int>(place), 0, 255);
    return table[i] + (place - i) * (table[i + 1] - table[i]);
  }
};

struct StepTerms {
  double drift;  // ∇Φ·θ
  double error;  // ∇H·θ
  double L;      // ‖∇H‖²/N, which is (4.7)
};

// From U = −η(∇Φ + ∇H) and ∇Φ = φ'(m)(θ − mx).
inline StepTerms terms_of(const RawStep& step, const Case& c, const Slopes& slopes) {
  const double eta = c.step_size, slope = slopes(step.m);
  const double drift = slope * (1 - step.m * step.m), whole = -step.along_theta / eta;
  return {drift, whole - drift, (step.length_squared / (eta * eta) - slope * (2 * whole - drift)) / c.N()};
}

}  // namespace sgdref::proofs
