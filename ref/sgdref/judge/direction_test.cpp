#include "sgdref/judge/direction_test.hpp"

#include <numeric>

namespace sgdref {

// The constants are measured, on the programs of tests/python/test_verdicts.py.
double ratio_in_norm(const Matrix<double>& errors, const Matrix<double>& bounds, const Matrix<double>& step,
                     double length) {
  const auto excess = entrywise<double>(
      [unit = roundoff.u_float * length](double e, double bound) {
        return std::copysign(std::max(std::abs(e) - bound, 0.0), e) / unit;
      },
      errors, bounds);
  const double roundings = norm(excess);
  // Rounding has no sign that follows the step's, and a wrong length of the step has. The terms of this sum would
  // then have random signs, which exceed six times their norm with a probability under 4·10⁻⁸ (Hoeffding).
  const auto along =
      entrywise<double>([size = norm(step)](double e, double Di) { return e * Di / size; }, excess, step);
  const double alignment = std::abs(std::accumulate(along.begin(), along.end(), 0.0)) / norm(along);
  // But a move below the last digit is lost, which is such an error. It comes to under a quarter of a rounding.
  return std::max(roundings / 8, std::isnan(alignment) ? 0 : std::min(alignment / 6, 4 * roundings));
}

void pass_if_small_in_norm(double ratio, Finding& finding) {
  if (ratio < finding.margin) finding.margin = ratio;
  finding.by_norm = ratio <= 1;
  if (finding.by_norm) finding.error = ratio * finding.bound;
}

void DirectionTest::conclude(double kappa, double z_length, double y_length, Finding& finding) const {
  double ratio = largest_magnitude(shared.r);
  // Least squares do not give the least largest residual, and a fit that is sought at one level may only just meet
  // it. So a high ratio is tried at lower levels. If some fit is within a level, least squares are within √N times
  // it.
  for (const double level : {1.0, 0.75, 0.5}) {
    if (ratio <= level) continue;
    if (!(ratio * ratio <= 2 * static_cast<double>(weight.size()))) break;
    SharedErrors other = shared;
    const SharedErrors::Fit fit = other.search(level);
    other.apply(fit);
    if (!(largest_magnitude(other.r) <= level && kappa + fit.kappa > 0)) break;
    ratio = largest_magnitude(other.r);
  }
  finding.margin = finding.error = std::isnan(ratio) ? std::numeric_limits<double>::infinity() : ratio;
  if (finding.fails()) {
    // A failure is reported in y's own units.
    finding.entry = largest_entry(shared.r);
    finding.bound = (std::isnormal(y_length) ? y_length / z_length : 1) / weight[finding.entry];
    finding.error *= finding.bound;
    pass_if_small_in_norm(second_chance(kappa, z_length), finding);
  }
  finding.right_direction = !finding.fails();
}

// The fit is taken again, with no coordinate weighing more than a typical one.
double DirectionTest::second_chance(double kappa, double z_length) const {
  const double typical = 2 * roundoff.u_float * z_length / std::sqrt(static_cast<double>(weight.size()));
  const auto lighter = [typical](double v, double w) { return v / (1 + typical * w); };
  SharedErrors even = shared;
  for (Matrix<double>* column : {&even.r, &even.p, &even.q}) column->assign(lighter, *column, weight);
  const SharedErrors::Fit fit = even.least_squares();
  if (!(kappa + fit.kappa > 0)) return std::numeric_limits<double>::infinity();
  even.r.assign([fit](double r, double p, double q, double w) { return (r + fit.kappa * p + fit.gamma * q) / w; },
                shared.r, shared.p, shared.q, weight);
  even.p.assign([](double w) { return 1 / w; }, weight);
  even.q.assign(std::divides{}, shared.q, weight);
  return ratio_in_norm(even.r, even.p, even.q, z_length);
}

}  // namespace sgdref
