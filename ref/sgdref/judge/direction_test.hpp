// The test of a direction on the sphere, coordinate by coordinate, and its second chance in norm.
#pragma once

#include "sgdref/judge/fit.hpp"
#include "sgdref/judge/judge.hpp"

namespace sgdref {

// Some right programs err by a few roundings of the whole state, and so by far more than a small coordinate's
// bound: a reflection, or a state rebuilt from an older one. This is the ratio of what the errors exceed their
// bounds by, to what such programs are allowed. `length` is the state's, and `step` has the direction of the move.
double ratio_in_norm(const Matrix<double>& errors, const Matrix<double>& bounds, const Matrix<double>& step,
                     double length);

// Gives a finding that has failed by coordinates its second chance.
void pass_if_small_in_norm(double ratio, Finding& finding);

// Seeks κ > 0 and |γ| ≤ g's error with |κy_i − z_i − γD_i| ≤ B_i for all i. Any such pair proves the direction
// right.
struct DirectionTest {
  Matrix<double> weight;  // 1/B_i
  SharedErrors shared;    // the caller sets p_i = y_i/B_i and q_i = −D_i/B_i

  SharedErrors::Fit fitted;  // the κ and γ that shared.r is left with

  // residual(κ, γ) sets shared.r to (κy_i − z_i − γD_i)/B_i, computed in V.
  template <Scalar V, class Residual>
  void run(double z_length, double y_length, double g_error, const Residual& residual, Finding& finding) {
    shared.least_gamma = -g_error;
    shared.most_gamma = g_error;
    V kappa(z_length / y_length);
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
    fitted = {math::approx(kappa), math::approx(gamma)};
    conclude(fitted.kappa, z_length, y_length, finding);
  }

 private:
  void conclude(double kappa, double z_length, double y_length, Finding& finding) const;
  [[nodiscard]] double second_chance(double kappa, double z_length) const;
};

}  // namespace sgdref
