#include "sgdref/judge/fit.hpp"

#include <boost/math/tools/roots.hpp>

#include <bit>
#include <limits>

namespace sgdref {

double largest_magnitude(const Matrix<double>& a) {
  // Without their signs, doubles are ordered like their bits, with NaN on top; and an integer maximum vectorises.
  return std::bit_cast<double>(simd::vectorised([&] {
    std::array<std::int64_t, sum_lanes> largest{};
    const auto take = [&largest](std::size_t lane, double value) {
      largest[lane] = std::max(+largest[lane], std::bit_cast<std::int64_t>(std::abs(value)));
    };
    std::size_t i = 0;
    for (; i + sum_lanes <= a.size(); i += sum_lanes) {
#pragma GCC unroll 4
      for (std::size_t lane = 0; lane < sum_lanes; ++lane) take(lane, a[i + lane]);
    }
    for (; i < a.size(); ++i) take(0, a[i]);
    return std::ranges::max(largest);
  }));
}

std::size_t largest_entry(const Matrix<double>& a) {
  const double largest = largest_magnitude(a);
  return std::find_if(a.begin(), a.end(),
                      [largest](double value) { return std::isnan(value) || std::abs(value) == largest; }) -
         a.begin();
}

SharedErrors::Fit SharedErrors::least_squares() const {
  const double pp = dot(p, p);
  const double pq = dot(p, q);
  const double pr = dot(p, r);
  const double qq = dot(q, q);
  const double across = qq - pq * (pq / pp);  // what κ cannot imitate of γ
  const double best = across > 1e-12 * qq ? (pq * (pr / pp) - dot(q, r)) / across : 0;
  const double gamma = std::min(std::max(best, least_gamma), most_gamma);
  return {-(pr + gamma * pq) / pp, gamma};
}

// For a given γ each inequality is an interval of κ. The largest lower end less the least upper end is a convex
// function of γ, so bisection on the sign of its slope finds a γ at which the intervals meet, if there is one.
SharedErrors::Fit SharedErrors::search(double level) const {
  Fit fit;
  // Zero where the intervals meet, and else the sign of the slope.
  const auto try_gamma = [&](double gamma) {
    double lower = -std::numeric_limits<double>::infinity();
    double upper = -lower;
    double lower_slope = 0;
    double upper_slope = 0;
    for (std::size_t i = 0; i < r.size(); ++i) {
      const double pi = p[i] == 0 ? 1e-100 : p[i];
      const double centre = -(r[i] + gamma * q[i]) / pi;
      const double half = level / std::abs(pi);
      if (centre - half > lower) std::tie(lower, lower_slope) = std::pair(centre - half, -q[i] / pi);
      if (centre + half < upper) std::tie(upper, upper_slope) = std::pair(centre + half, -q[i] / pi);
    }
    fit = {lower / 2 + upper / 2, gamma};
    return lower <= upper ? 0.0 : lower_slope > upper_slope ? 1.0 : -1.0;
  };
  if (try_gamma(least_gamma) < 0 && try_gamma(most_gamma) > 0) {
    std::uintmax_t halvings = 200;
    boost::math::tools::bisect(try_gamma, least_gamma, most_gamma, std::equal_to{}, halvings);
  }
  return fit;
}

void SharedErrors::apply(const Fit& fit) {
  r.assign([fit](double ri, double pi, double qi) { return ri + fit.kappa * pi + fit.gamma * qi; }, r, p, q);
  least_gamma -= fit.gamma;
  most_gamma -= fit.gamma;
}

}  // namespace sgdref
