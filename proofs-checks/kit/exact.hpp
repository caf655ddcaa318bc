// Drawn cases and exact arithmetic. The any_… functions work only inside a RapidCheck property.
#pragma once

#include <gmpxx.h>

#include "sgdref/model/model.hpp"
#include "sgdref/scalar/interval.hpp"

namespace sgdref::proofs {

using Rational = mpq_class;

// Both ends are included.
int any_int(int least, int most);
// A multiple of 1/64, so that short products and sums are exact in quad.
double any_fraction(double least, double most);
Matrix<Quad> any_matrix(std::size_t rows, std::size_t columns = 1);
// Orthonormal columns, to quad's rounding.
Matrix<Quad> any_frame(std::size_t rows, std::size_t columns = 1);

// Whether RapidCheck finds no counterexample. It runs the wrong versions, where finding one is the pass.
bool always(const std::function<bool()>& property);

// Equality in quad, where no term exceeds `scale`. 2⁻⁹⁶ is 2¹⁷ roundings, more than any check here makes.
bool equal(Quad a, Quad b, Quad scale = 1);
bool equal(const Matrix<Quad>& A, const Matrix<Quad>& B, Quad scale = 1);

inline bool surely_at_most(const Interval& a, const Interval& b) {
  return mpfr_lessequal_p(a.upper().get(), b.lower().get()) != 0;
}

// E f(Z) by the trapezoidal rule, which the library does not use. With the step ⅛ and no pole within π/2 of the
// real line its error is about exp(−8π²) = 5·10⁻³⁵.
Quad normal_mean(const std::function<Quad(Quad)>& f);

// The vector of ±1 that the bits of `pattern` give.
Matrix<Quad> signs(std::size_t N, unsigned pattern);

// v^⊗p, flat.
Matrix<Quad> tensor_power(const Matrix<Quad>& v, int p);

// The mean over the samples of the library's spherical gradient, along θ. For a whole law it is φ'(m)(1 − m²).
Quad mean_slope(const Model& model, const Matrix<Quad>& x, const Matrix<Quad>& theta,
                const std::vector<SampleOf<Quad>>& samples);

// Whether the library finds the exponent k and Assumption A.
bool recovers_with_exponent(const Model& model, int k);

}  // namespace sgdref::proofs
