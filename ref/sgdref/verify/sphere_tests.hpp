// The two tests of a step on the sphere: its direction, coordinate by coordinate, and its length.
#pragma once

#include "sgdref/verify/fit.hpp"
#include "sgdref/verify/judge.hpp"

namespace sgdref {

// Roundings that a program may spend on a coordinate beyond the text's own: the division by the norm, a reciprocal,
// a second normalisation, and three for rearranged algebra.
inline constexpr double spare_roundings = 6;

template <class V>
double coordinate_bound(const Tracked<V>& z) {
  return z.error + spare_roundings * roundoff.u * z.mass + 4 * roundoff.tiny;
}

// Seeks κ > 0 and |γ| ≤ g's error with |κy_i − z_i − γD_i| ≤ B_i for all i. Any such pair proves the direction
// right.
struct DirectionTest {
  Matrix<double> weight;  // 1/B_i
  SharedErrors shared;    // the caller sets p_i = y_i/B_i and q_i = −D_i/B_i

  // residual(κ, γ) sets shared.r to (κy_i − z_i − γD_i)/B_i, computed in V.
  template <Scalar V, class Residual>
  void run(double first_kappa, double g_error, const Residual& residual, Finding& finding) {
    shared.least_gamma = -g_error;
    shared.most_gamma = g_error;
    V kappa(first_kappa);
    V gamma(0.0);
    // The fit is in double, so a correction of many bounds is followed by a fresh, exact residual.
    double before = 0;
    for (int round = 0; round < 5 && (round == 0 || before > 1e9); ++round) {
      residual(kappa, gamma);
      before = largest_magnitude(shared.r);
      SharedErrors::Fit fit = shared.least_squares();
      if (!(math::approx(kappa) + fit.kappa > math::approx(kappa) / 8)) fit = {};  // y points elsewhere altogether
      shared.apply(fit);
      kappa = kappa + V(fit.kappa);
      gamma = gamma + V(fit.gamma);
    }
    double ratio = largest_magnitude(shared.r);
    // If some fit has all residuals within 1, the least-squares fit has them within √N.
    if (ratio > 1 && ratio * ratio <= 2 * static_cast<double>(weight.size())) {
      SharedErrors other = shared;
      const SharedErrors::Fit fit = other.search();
      other.apply(fit);
      if (largest_magnitude(other.r) <= 1 && math::approx(kappa) + fit.kappa > 0)
        ratio = largest_magnitude(other.r);
    }
    finding.error = ratio;
    finding.right_direction = ratio <= 1;
    if (finding.right_direction) return;
    // A failure is reported in y's own units.
    finding.entry = largest_entry(shared.r);
    finding.bound = 1 / (weight[finding.entry] * (std::isnormal(first_kappa) ? first_kappa : 1));
    finding.error = std::isnan(ratio) ? std::numeric_limits<double>::infinity() : ratio * finding.bound;
  }
};

// The length that a step hands on where it does not normalise, and how far rounding can move it.
template <class V>
struct HandedOn {
  V length;
  double error = 0;
};

// `squares(n)` is the sum of y's first n squares.
template <Scalar V, class Squares>
void test_length(const Program& program, const Squares& squares, const std::optional<HandedOn<V>>& handed_on,
                 Finding& finding) {
  const V length =
      math::sqrt(squares(program.c.dimension - (program.dropped.from_norm ? program.dropped.count : 0)));
  const double excess = math::approx(length - V(1.0));
  finding.distance = std::abs(excess * (2 + excess));
  if (program.dropped.count != 0 && !program.dropped.from_norm) return;
  double error = std::abs(excess);
  double bound = norm_tolerance(program.precision, program.c.N()) + 2 * program.norm_epsilon;
  if (handed_on) {
    // geoopt's `exp` normalises small steps instead.
    const double as_given = std::abs(math::approx(length - handed_on->length));
    error =
        program.retracts && program.c.update.retraction == Retraction::exp ? std::min(error, as_given) : as_given;
    bound = bound * math::approx(handed_on->length) + handed_on->error;
  }
  finding.keep_worse(Finding::Test::norm, error, bound);
}

}  // namespace sgdref
