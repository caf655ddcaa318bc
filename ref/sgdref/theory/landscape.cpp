#include "sgdref/theory/landscape.hpp"

#include "sgdref/base/bisect.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// The point between `yes` and `no` where the predicate changes.
template <class F>
Quad boundary(Quad yes, Quad no, const F& holds) {
  return narrow_down(yes, no, 110, holds).second;
}

// The first zero of φ' in (0, 1), or 1. A grid finds a change of sign, and a change of φ'' from + to − finds a zero
// that only touches or is over within one cell.
Quad first_zero(const Model& model) {
  const auto descends = [&](Quad m) {
    const Estimate slope = model.population(m, 1);
    return slope.value < 0 || (slope.error > 0 && !slope.surely_not_zero());
  };
  const auto rising = [&](Quad m) { return model.population(m, 2).value > 0; };
  std::vector<double> grid;
  for (int k = 48; k > 7; k -= 2) grid.push_back(std::ldexp(1.0, -k));
  for (int k = 1; k < 128; ++k) grid.push_back(k / 128.0);
  grid.push_back(1 - 0x1p-40);

  Quad before = 0;
  bool was_rising = false;
  for (const double m : grid) {
    if (!descends(m)) return boundary(before, m, descends);
    const bool is_rising = m < 0.99 && rising(m);
    if (was_rising && !is_rising && m < 0.99) {
      const Quad peak = boundary(before, m, rising);
      const Estimate earlier = model.population(before, 1);
      if (earlier.surely_not_zero() && model.population(peak, 1).value >= 1e-28 * earlier.value)
        return boundary(before, peak, descends);
    }
    before = m;
    was_rising = is_rising;
  }
  return 1;
}

}  // namespace

Landscape landscape(const Model& model) {
  Landscape result;
  for (int j = 1; j <= limits::degree && !result.exponent; ++j) {
    const Estimate derivative = model.population(0, j);
    if (derivative.surely_not_zero()) {
      result.exponent = j;
      result.leading = derivative.value;
    } else if (derivative.error != 0) {
      result.negligible.push_back(j);
    }
  }
  if (!result.exponent) return result;
  result.rho = result.leading < 0 ? first_zero(model) : 0;
  result.outcome = result.rho == 1  ? Landscape::Outcome::strong_recovery
                   : result.rho > 0 ? Landscape::Outcome::stall
                                    : Landscape::Outcome::none;
  return result;
}

bool is_even(const Model& model) {
  if (!model.population) return false;
  for (int j = 1; j <= limits::degree; j += 2) {
    if (model.population(0, j).surely_not_zero()) return false;
  }
  return true;
}

double critical_alpha(double N, int k) { return k == 1 ? 1 : k == 2 ? std::log(N) : std::pow(N, k - 2); }

}  // namespace sgdref
