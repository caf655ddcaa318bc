// Hermite coefficients u_j(f) = E f(Z)h_j(Z), in the orthonormal basis h_j = He_j/√(j!).
#pragma once

#include <vector>

#include "sgdref/base/progress.hpp"
#include "sgdref/special/activation.hpp"
#include "sgdref/special/gaussian.hpp"

namespace sgdref {

struct Expansion {
  std::vector<Estimate> u;  // one that quadrature cannot tell from zero has the value 0 and keeps its error
  Quad mean_square = 0;     // E f²
  bool complete = false;    // all later coefficients are zero
};

// u_0 … u_{count−1}, count ≤ 2048: exact for polynomials, in closed form for hinges and erf, else by quadrature.
Expansion hermite_expansion(const Activation& f, std::size_t count);

Expansion expansion_by_quadrature(const Piecewise& f, std::size_t count);

// A rule's sums for u_0 … u_{count−1}. At each node, h_{j+1} = (z h_j − √j h_{j−1})/√(j+1) is run on weight · f ·
// h_j.
template <class T, class F>
std::vector<T> hermite_sums(const std::vector<Node<T>>& rule, const F& f, std::size_t count) {
  std::vector<T> sums(count), root(count + 1), inverse_root(count);
  for (std::size_t j = 0; j < count; ++j) {
    root[j + 1] = math::sqrt(T(static_cast<double>(j + 1)));
    inverse_root[j] = T(1.0) / root[j + 1];
  }
  for (const auto& [z, weight] : rule) {
    poll();
    T before(0.0);
    T current = weight * f(z);
    for (std::size_t j = 0; j < count; ++j) {
      sums[j] = sums[j] + current;
      before = std::exchange(current, (z * current - root[j] * before) * inverse_root[j]);
    }
  }
  return sums;
}

// Whether its coefficients are given. Those of a formula are found by quadrature.
bool is_polynomial(const Activation& f);

}  // namespace sgdref
