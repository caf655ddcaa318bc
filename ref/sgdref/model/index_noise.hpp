// V(m) = E‖G − (G·x)x‖²/N for G = g a with normal features.
#pragma once

#include "sgdref/special/gaussian.hpp"

namespace sgdref {

// `mean_square(s, t)` is E[g² | a·x = s, a·θ = t]. Across x the sample has one direction that the label sees, z,
// and N − 2 that are independent of g.
template <class F>
double index_noise(double m, double N, const F& mean_square, const std::vector<double>& kinks_in_s = {},
                   const std::vector<double>& kinks_in_t = {}) {
  const auto integrand = [&](const Lanes& s, const Lanes& t, const Lanes& z) {
    return mean_square(s, t) * (z * z + Lanes(N - 2));
  };
  return rough_pair_mean(integrand, m, kinks_in_s, kinks_in_t) / N;
}

}  // namespace sgdref
