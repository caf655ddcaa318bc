#include "sgdref/theory/population.hpp"

#include <boost/math/quadrature/gauss_kronrod.hpp>

#include "sgdref/base/bisect.hpp"
#include "sgdref/theory/ode.hpp"

namespace sgdref {

namespace {

// What a step loses, for each unit of δ/2. With the pull p = −φ'(m) and c² = 1 − m², the mean step gains while
// 2mpc² > η(m²E‖G‖² − p²c⁴). A batch divides E‖G‖² = NV by B, but for the part p²c² that is the mean's own. That
// part counts where it exceeds p²c⁴/m², which is near the pole, and there gives the limit ηp < 2.
double shrinkage(const Model& model, double m, double N, double B) {
  const double c2 = (1 - m) * (1 + m);
  const double excess = m * m * (1 - 1 / B) - c2;
  const double overshoot = excess > 0 ? math::power(population_loss(model, m, 1), 2) * c2 * excess / (m * N) : 0;
  return m * model.noise(m, N) / B + overshoot;
}

}  // namespace

Quad population_step(const Model& model, Quad m, Quad eta) {
  const Quad pull = eta * model.population(m, 1).value;
  return (m - pull * (1 - m * m)) / math::sqrt(1 + pull * pull * (1 - m * m));
}

double Flow::velocity(double m) const {
  m = std::clamp(m, -1.0, 1.0);
  return -population_loss(model, m, 1) * (1 - m) * (1 + m) -
         (delta == 0 ? 0 : delta / 2 * shrinkage(model, m, N, batch));
}

std::vector<double> Flow::at(double m0, const std::vector<double>& times) const {
  const auto field = [this](const Matrix<double>& m) { return velocity(m[0]) * Matrix<double>::identity(1, 1); };
  std::vector<double> overlaps;
  for (const Matrix<double>& m : solve_ode(field, m0 * Matrix<double>::identity(1, 1), times))
    overlaps.push_back(m[0]);
  return overlaps;
}

double Flow::plateau(double m0) const {
  if (velocity(m0) == 0) return m0;
  // Walk with the flow until it turns, in steps that shrink toward the equator and the poles. In u = ±m it rises.
  const double sign = velocity(m0) > 0 ? 1 : -1;
  const auto goes_on = [&](double u) { return sign * velocity(sign * u) > 0; };
  for (double u = sign * m0; u < 1 - 1e-7;) {
    const bool at_equator = u < 0 && u > -1e-7;
    if (at_equator && !goes_on(0)) return 0;
    const double next = at_equator ? 0 : u + std::min({1.0 / 24, u < 0 ? -0.75 * u : u + 1e-7, 0.75 * (1 - u)});
    if (!goes_on(next)) return sign * narrow_down(u, next, 24, goes_on).first;
    u = next;
  }
  return sign;
}

double Flow::time_to(double m0, double target) const {
  // In v = asinh(m/scale) the integrand is mild, whether the start is 0 or a power of N away from it.
  const double scale = m0 > 0 ? m0 : 1;
  const auto integrand = [&](double v) { return scale * std::cosh(v) / velocity(scale * std::sinh(v)); };
  return boost::math::quadrature::gauss_kronrod<double, 21>::integrate(integrand, std::asinh(m0 / scale),
                                                                       std::asinh(target / scale), 3, 1e-5);
}

double largest_usable_delta(const Model& model, double N, double m0, double target, double batch) {
  double largest = std::numeric_limits<double>::infinity();
  constexpr int points = 24;
  for (int k = 0; k <= points; ++k) {
    const double m = std::max(m0 + (target - m0) * k / points, 1e-12);
    largest = std::min(largest, 2 * Flow{model}.velocity(m) / shrinkage(model, m, N, batch));
  }
  return std::max(largest, 0.0);
}

// Near ρ, the angle from it is multiplied at each step by 1 − ηκ, where κ is the curvature of φ in that angle.
double largest_stable_delta(const Model& model, double N, double rho) {
  if (rho < 1) return 2 * N / (population_loss(model, rho, 2) * (1 - rho * rho));
  const double kappa = -population_loss(model, 1 - 1e-9, 1);
  // At the tip of a cone, as |p − y| makes one, κ grows without end, and every step overshoots.
  return kappa > 2 * std::abs(population_loss(model, 1 - 1e-6, 1)) ? 0 : 2 * N / kappa;
}

}  // namespace sgdref
