// What the operations of a judged program may do. docs/rule.md gives the reasons.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "sgdref/base/scoped.hpp"
#include "sgdref/scalar/format.hpp"

namespace sgdref {

// The bound on long sums (bound/sum_error.hpp).
enum class Sums {
  worst_case,
  sharp,
  // What the sharp bound is at least, without a look at the order of the terms. It costs less, and a step that is
  // within it is within the sharp one.
  sharp_floor,
  // For the noise of shadows: the same, with a term for the terms of one sign in place of that look.
  of_shadows,
};

// Until a precision is given every bound is NaN, which no check passes.
struct Roundoff {
  static constexpr double unset = std::numeric_limits<double>::quiet_NaN();

  double u = unset;            // relative error of + − × ÷
  double u_sum = unset;        // the same inside a dot product
  double u_cut = 0;            // relative error of cutting a factor of a dot product
  double u_fast_division = 0;  // what a fast division adds
  double u_float = unset;      // of routines that work in float or wider, whatever the storage
  double library = unset;      // relative error of an elementary function
  double tiny = unset;         // absolute error from underflow
  double least_normal = 0;
  double splitter = 2;     // Veltkamp's constant, to tell whether the format holds a double exactly
  bool truncates = false;  // a sum may round every partial sum toward zero
  Precision precision;
  Sums sums = Sums::worst_case;
  double drift = 0;  // how far rounding can have taken the state from the manifold by now

  Roundoff() = default;
  explicit Roundoff(const Precision& judged, Sums bound = Sums::worst_case) : precision(judged), sums(bound) {
    const Format& storage = judged.storage;
    // The margin covers our own error: the value's, and the rounding of the bound itself.
    u = storage.roundoff() * (1 + 0x1p-20);
    u_sum = judged.accumulator.roundoff() * (1 + 0x1p-20);
    // Autocast rounds its operands. Tensor cores may drop the last bits of a float instead.
    if (judged.operands) u_cut = judged.operands->roundoff() * (judged.operands == storage ? 1 : 2);
    // CUDA's fast division errs by two units in the last place.
    if (judged.fast_math) u_fast_division = 0x1p-22;
    u_float = std::min(u, 0x1p-24);
    // 16u in float and wider. Narrower formats evaluate functions in float and round the result.
    library = 2 * u + 14 * u_float;
    // The floor keeps bounds and their squares clear of double's own underflow.
    least_normal = std::ldexp(1.0, std::max(storage.min_exponent(), -300));
    // Compilers flush the subnormals of float and double at will. Formats of a short range depend on theirs.
    // One rounding of a subnormal errs by up to u times the least normal, and among many entries some do. The spare
    // roundings for other algebra are charged on the mass, so they add nothing there. Hence each counts twice.
    tiny = storage.flush || storage.exponent_bits >= 8 ? least_normal : std::min(2 * u, 1.0) * least_normal;
    splitter = std::ldexp(1.0, std::max(0, 53 - storage.digits)) + 1;
    // Sums of narrow factors run on tensor cores, which truncate.
    truncates = judged.accumulator.rounding == Rounding::toward_zero || u_cut > 0 || storage.digits <= 11;
  }

  // Higham's γ_n: the relative error that n additions can gather, in any order.
  [[nodiscard]] double gamma(double n) const {
    return n * u_sum < 1 ? n * u_sum / (1 - n * u_sum) : std::numeric_limits<double>::infinity();
  }
};

inline thread_local constinit Roundoff roundoff;

// Roundings that a program may spend on a coordinate beyond the text's own: the division by the norm, a reciprocal,
// a second normalisation, and three for rearranged algebra.
inline constexpr double spare_roundings = 6;
// Only those three, for a step that is written as formulas and is not normalised after them.
inline constexpr double roundings_for_algebra = 3;

// B_i, the bound on one coordinate of a new state, from the error and the mass that the text gives it.
inline double coordinate_bound(double error, double mass, double spare = spare_roundings) {
  return error + spare * roundoff.u * mass + 4 * roundoff.tiny;
}

// How far from orthogonal, in norm, the r eigenvectors of a symmetric matrix may come out. MRRR, which is SciPy's
// default, leaves a vector alone once its eigenvalue is a relative 10⁻³ from the others, so that it errs by about
// 1000u. The most that was measured, in 2·10⁵ steps of r = 3 to 30, is 570ru. A matrix of 2×2 has a closed form.
inline double eigenvector_error(std::size_t r) {
  return r > 2 ? 2000 * static_cast<double>(r) * roundoff.u_float : 0;
}

// The relative error of a factorisation, in norm: 32u in float and wider, measured. Narrower formats are factorised
// in float.
inline double factorisation_error() { return 8 * roundoff.u + 24 * roundoff.u_float + 4 * roundoff.u_cut; }

// How often this thread has met a value so near a kink that a program may have taken either slope.
inline thread_local constinit std::uint64_t kinks_met = 0;

[[nodiscard]] inline Scoped<Roundoff> with_roundoff(const Precision& precision, Sums sums = Sums::worst_case) {
  return {roundoff, Roundoff(precision, sums)};
}

}  // namespace sgdref
