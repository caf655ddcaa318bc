#include "sgdref/theory/mean_slope.hpp"

#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// Within this distance of the equator, φ' is taken from its Taylor series.
constexpr double near_the_equator = 0.05;

// Twelve terms from the first that is surely not zero; none if there is no such term.
std::vector<Estimate> taylor_series_of_slope(const Model& model) {
  std::vector<Estimate> series;
  int zeros = 0;
  double factorial = 1;
  for (int j = 1; j <= std::min(limits::degree, zeros + 12); factorial *= j++) {
    const Estimate derivative = model.population(0, j);
    series.push_back(derivative.surely_not_zero() ? derivative * Estimate(1 / factorial) : Estimate());
    if (zeros == j - 1 && !derivative.surely_not_zero()) ++zeros;
  }
  return zeros < limits::degree ? series : std::vector<Estimate>();
}

}  // namespace

MeanSlope::MeanSlope(const Model& model)
    : taylor_(taylor_series_of_slope(model)),
      zeros_(static_cast<int>(std::ranges::find_if(taylor_, &Estimate::surely_not_zero) - taylor_.begin())),
      table_([population = model.population, zeros = zeros_](double m) {
        return population(m, 1) * Estimate(1 / math::power(m, zeros));
      }) {}

double MeanSlope::operator()(double m) const {
  Estimate slope;
  if (std::abs(m) < near_the_equator) {
    for (auto term = taylor_.rbegin(); term != taylor_.rend(); ++term) slope = slope * Estimate(m) + *term;
  } else {
    slope = table_(m) * Estimate(math::power(m, zeros_));
  }
  // The error takes the sign of the value, so that an odd φ' stays odd.
  const auto value = static_cast<double>(slope.value);
  return errors_ == 0 ? value : value + std::copysign(errors_ * static_cast<double>(slope.error), value);
}

MeanSlope MeanSlope::off_by_its_error() const {
  MeanSlope off = *this;
  off.errors_ = 1;
  return off;
}

Model tabulated(const Model& model, double N) {
  Model fast = model;
  fast.population = [exact = model.population, slope = MeanSlope(model)](Quad m, int order) {
    return order == 1 ? Estimate(slope(static_cast<double>(m))) : exact(m, order);
  };
  const OverlapTable V([noise = model.noise, N](double m) { return noise(m, N); });
  fast.noise = [V](double m, double /*N*/) { return std::max(static_cast<double>(V(m).value), 0.0); };
  return fast;
}

}  // namespace sgdref
