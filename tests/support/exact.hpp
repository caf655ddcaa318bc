// Expected values at 256 bits or more, and distances from them.
#pragma once

#include <string>

#include "sgdref/scalar/native.hpp"

namespace sgdref::test {

inline constexpr double u_double = 0x1p-53;

inline Real from_decimal(const std::string& text) {
  Real value;
  mpfr_set_str(value.get(), text.c_str(), 10, MPFR_RNDN);
  return value;
}

inline Real exact_pi() { return Real::of(mpfr_const_pi); }

inline double gap(const Real& a, const Real& b) { return std::abs(math::approx(a - b)); }
inline double gap(Quad a, const Real& b) { return gap(to_real(a), b); }

// E relu(Z₁)relu(Z₂) = (√(1 − m²) + m(π − arccos m))/2π (Cho and Saul), or its derivative.
inline Real relu_kernel(const Real& m, int order = 0) {
  const Real angle = exact_pi() - Real::of(mpfr_acos, m);
  return (order == 0 ? math::sqrt(Real(1.0) - m * m) + m * angle : angle) / (Real(2.0) * exact_pi());
}

}  // namespace sgdref::test
