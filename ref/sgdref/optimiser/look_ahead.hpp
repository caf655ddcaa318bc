// The gradient is taken again, on the same batch, at x + ρG; or for sharpness-aware minimisation (SAM) at
// x + ρG/‖G‖. G is the Euclidean gradient, and its norm is over all parameters.
#pragma once

#include "sgdref/optimiser/mean_gradient.hpp"

namespace sgdref::stages {

struct LookAhead {
  static constexpr std::array<std::string_view, 2> keys{"lookahead", "sam"};

  double rho = 0;
  bool normalised = false;
  MeanGradient gradient;

  static std::optional<LookAhead> of(const Case& c, const Field& update) {
    const double ahead = update.has("lookahead") ? update["lookahead"].number() : 0;
    const double sam = update.has("sam") ? update["sam"].non_negative() : 0;
    if (ahead != 0 && sam != 0) update.refuse("give 'lookahead' or 'sam', not both");
    if (ahead == 0 && sam == 0) return {};
    return LookAhead{ahead + sam, sam != 0, *MeanGradient::of(c, update)};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    const Matrix<S> shift = normalised ? at_length_rho(step.G) : math::constant<S>(rho) * step.G;
    const Matrix<S> here = std::exchange(step.x, step.x + shift);
    gradient.apply(step);
    step.x = here;
    // A program may return by subtracting the shift, which leaves two roundings of its size in x.
    if constexpr (is_tracked<S>) {
      if (step.eta != 0) allow_error(step.G, 2 * roundoff.u / std::abs(step.eta), shift);
    }
  }

 private:
  template <Scalar S>
  Matrix<S> at_length_rho(Matrix<S> G) const {
    if constexpr (is_tracked<S>) count_as_numbers(G, spare_roundings * roundoff.u);
    S length = norm_of_computed(G);
    // The usual implementations add 10⁻¹² to the norm.
    if constexpr (is_tracked<S>) length.error += 1e-12;
    Matrix<S> shift = (math::approx(length) == 0 ? S(0.0) : S(math::constant<S>(rho) / length)) * G;
    if constexpr (is_tracked<S>) {
      // Where rounding may be all there is to G, a program's shift can be any of length ρ.
      const bool lost = !(length.size() > 2 * length.error);
      for (std::size_t i = 0; i < G.size() && lost; ++i)
        shift[i] = S(shift[i].value, shift[i].size() + rho * std::min(1.0, 1e12 * (G[i].size() + G[i].error)), rho);
    }
    return shift;
  }
};

}  // namespace sgdref::stages
