#include "sgdref/bound/scaled_factors.hpp"

#include "sgdref/program/narrowing.hpp"

namespace sgdref {
namespace {

// Bounds on a program's max|a|.
struct Largest {
  Largest(const Matrix<double>& a, const double* e) {
    for (std::size_t i = 0; i < a.size(); ++i) {
      exact = std::max(exact, std::abs(a[i]));
      least = std::max(least, std::abs(a[i]) - e[i]);
      most = std::abs(a[i]) + e[i] <= most || std::isnan(most) ? most : std::abs(a[i]) + e[i];
    }
  }

  double exact = least_largest_entry, least = exact, most = exact;
};

}  // namespace

// With ρ the relative error of the scale s, a program rounds a number within δ = s(e + (|a| + e)ρ) of a·s. Rounding
// is monotone, so its result lies between those of the two ends. The 4u are for the scale or its reciprocal, the
// product, and the quotient.
ScaledFactor::ScaledFactor(const Narrowing& narrowing, const Matrix<double>& a, const double* e)
    : values(a), jumps(a) {
  const Largest largest(a, e);
  const double top = narrowing.format.largest();
  const double scale = top / largest.exact;
  scale_error = std::max(largest.most / largest.exact, largest.exact / largest.least) - 1 + 4 * roundoff.u;
  const Rounder rounder(narrowing.format, 0);
  const auto round = [&](double t) { return rounder(DoubleDouble(std::clamp(t, -top, top))); };
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double t = a[i] * scale;
    const double delta = scale * (e[i] + (std::abs(a[i]) + e[i]) * scale_error);
    const double q = round(t);
    values[i] = q / scale;
    jumps[i] = std::max(round(t + delta) - q, q - round(t - delta)) / scale;
  }
}

void bound_scaled_factor(const Narrowing& narrowing, const Planes& A, Planes& out) {
  if (narrowing.any_recipe) {
    // The products allow the relative error of each factor. What is left is underflow. E4M3 has the shorter range,
    // and loses 2⁻¹⁰ where its largest number is 448. A scale that is a power of two, or stale, may waste a
    // factor 4.
    out.copy(A);
    out.spell_out_bounds();
    out.error.assign([lost = 0x1p-8 / 448 * Largest(A.high(), errors_of(A)).most](double e) { return e + lost; },
                     out.error);
    return;
  }
  const ScaledFactor factor(narrowing, A.high(), errors_of(A));
  out.set_exactly(factor.values);
  out.spell_out_bounds();
  out.error.assign([rho = factor.scale_error](double v, double jump) { return jump + (std::abs(v) + jump) * rho; },
                   factor.values, factor.jumps);
}

}  // namespace sgdref
