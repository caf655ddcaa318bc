// The fit of the two errors that all coordinates share.
#include "sgdref/judge/fit.hpp"

#include "support/dice.hpp"

namespace sgdref::test {
namespace {

double residual_after(SharedErrors errors, const SharedErrors::Fit& fit) {
  errors.apply(fit);
  return largest_magnitude(errors.r);
}

// At the planted fit every residual is ±0.99. All but the first have p's sign, which pulls least squares aside.
SharedErrors planted_errors(Dice& dice) {
  const int N = dice.between(30, 200);
  SharedErrors errors{{}, dice.normals(N, 1), dice.normals(N, 1), -5, 5};
  errors.p[0] = 1;
  errors.q[0] = 0;
  errors.r = entrywise<double>([](double p) { return std::copysign(0.99, p); }, errors.p);
  errors.r[0] = -0.99;
  errors.r = errors.r - dice.real(-100, 100) * errors.p - dice.real(-5, 5) * errors.q;
  return errors;
}

RC_GTEST_PROP(SharedErrors, TheSearchFindsAFitThatLeastSquaresMisses, ()) {
  Dice dice;
  const SharedErrors errors = planted_errors(dice);
  RC_ASSERT(residual_after(errors, errors.least_squares()) > 1.0);
  const SharedErrors::Fit fit = errors.search();
  RC_ASSERT(residual_after(errors, fit) <= 1.0);
  RC_ASSERT(std::abs(fit.gamma) <= 5.0);
}

RC_GTEST_PROP(SharedErrors, NeitherFitLeavesTheRangeOfGamma, ()) {
  Dice dice;
  SharedErrors errors{{}, dice.normals(50, 1), dice.normals(50, 1), -1, 1};
  errors.r = dice.among(std::array{-10.0, 10.0}) * errors.q;
  for (const SharedErrors::Fit& fit : {errors.least_squares(), errors.search()}) {
    RC_ASSERT(std::abs(fit.gamma) <= 1.0);
    RC_ASSERT(residual_after(errors, fit) > 1.0);
  }
}

}  // namespace
}  // namespace sgdref::test
