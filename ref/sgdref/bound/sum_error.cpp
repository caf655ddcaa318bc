#include "sgdref/bound/sum_error.hpp"

#include <array>
#include <numeric>
#include <vector>

#include "sgdref/base/simd.hpp"
#include "sgdref/scalar/emulated.hpp"

namespace sgdref {
namespace {

// The largest sum of a prefix, of a suffix, or of every L-th term.
double reach_of(const std::vector<double>& t) {
  double sum = 0;
  double least = 0;
  double most = 0;
  for (const double term : t) {
    sum += term;
    least = std::min(least, sum);
    most = std::max(most, sum);
  }
  double reach = std::max({most, -least, most - sum, sum - least});
  constexpr std::size_t period = 96;  // a multiple of each L
  std::array<double, period> lanes{};
  for (std::size_t first = 0; first < t.size(); first += period) {
    for (std::size_t j = 0; j < std::min(period, t.size() - first); ++j) lanes[j] += t[first + j];
  }
  for (const std::size_t L : {2, 3, 4, 8, 16, 32}) {
    for (std::size_t first = 0; first < L; ++first) {
      double strided = 0;
      for (std::size_t j = first; j < period; j += L) strided += lanes[j];
      reach = std::max(reach, std::abs(strided));
    }
  }
  return reach;
}

// A program sums a multiple of our terms, such as z_i² where we have y_i². Where terms round alike, the error
// depends on their last digits, so each trial sum is taken at many scales: these are 2^(k/16), to three digits.
constexpr std::array<double, 16> scales{1,     1.044, 1.091, 1.139, 1.189, 1.242, 1.297, 1.354,
                                        1.414, 1.477, 1.542, 1.610, 1.682, 1.756, 1.834, 1.915};

// The largest error of the sum in T, forwards in 1, 2, 4 and 16 lanes, and backwards. `round` follows each
// addition.
template <class T, class Round>
double seen_in(const std::vector<double>& t, const DoubleDouble& exact, const Round& round) {
  using Row = std::array<T, scales.size()>;
  Row factors;
  std::copy(scales.begin(), scales.end(), factors.begin());
  constexpr std::array<std::size_t, 6> first_lane{0, 1, 2, 4, 8, 24};  // of each order
  std::array<Row, first_lane.back()> lanes{};
  simd::vectorised([&, factors] {
    for (std::size_t i = 0; i < t.size(); ++i) {
      const auto add = [&](Row& lane, T term) {
#pragma GCC unroll 4
        for (std::size_t k = 0; k < scales.size(); ++k) lane[k] = round(lane[k] + factors[k] * term);
      };
      add(lanes[0], static_cast<T>(t[t.size() - 1 - i]));
      const auto term = static_cast<T>(t[i]);
      add(lanes[1], term);
      add(lanes[2 + i % 2], term);
      add(lanes[4 + i % 4], term);
      add(lanes[8 + i % 16], term);
    }
  });
  double worst = 0;
  for (std::size_t order = 0; order + 1 < first_lane.size(); ++order) {
    for (std::size_t k = 0; k < scales.size(); ++k) {
      T sum = 0;
      for (std::size_t j = first_lane.at(order); j < first_lane.at(order + 1); ++j) sum = round(sum + lanes[j][k]);
      worst = std::max(worst, std::abs((DoubleDouble(sum) - DoubleDouble(factors[k]) * exact).high) / factors[k]);
    }
  }
  return worst;
}

// To nearest at so many digits, by Veltkamp's splitting.
auto to_digits(int digits) {
  return [splitter = std::ldexp(1.0, std::max(53 - digits, 0)) + 1](double v) {
    return v * splitter - (v * splitter - v);
  };
}

double seen_of(std::vector<double> t) {
  // Near 1, so that no trial leaves the range of float.
  double largest = 0;
  for (const double term : t) largest = std::max(largest, std::abs(term));
  if (!std::isnormal(largest)) return 0;
  const double unit = std::ldexp(1.0, std::ilogb(largest));
  std::array<DoubleDouble, 8> parts{};
  for (std::size_t i = 0; i < t.size(); ++i) {
    t[i] /= unit;
    parts[i % parts.size()] = parts[i % parts.size()] + DoubleDouble(t[i]);
  }
  const DoubleDouble exact = std::accumulate(parts.begin(), parts.end(), DoubleDouble());
  const int digits = roundoff.precision.accumulator.digits;
  if (digits == binary32.digits) return unit * seen_in<float>(t, exact, std::identity{});
  if (digits < binary64.digits) return unit * seen_in<double>(t, exact, to_digits(digits));
  // Terms that round alike in double do so in quad.
  return std::ldexp(unit * seen_in<double>(t, exact, std::identity{}), binary64.digits - digits);
}

// Data of two or three values has as few rounding errors, which need not cancel.
double seen_in_factors(std::span<const double> a, std::span<const double> b) {
  const Precision& precision = roundoff.precision;
  const Format narrow = precision.operands.value_or(precision.storage);
  // In a sum as narrow as its factors, the additions' bound is larger than all that this could find.
  if (narrow.digits >= precision.accumulator.digits) return 0;
  double worst = 0;
  for (const Rounding rounding : {Rounding::nearest, Rounding::toward_zero}) {
    if (rounding == Rounding::toward_zero && std::max(roundoff.u, roundoff.u_cut) < 1.5 * narrow.plain().roundoff())
      break;
    const Rounder rounder({narrow.digits, std::min(narrow.exponent_bits, 10), rounding}, 0);
    const auto round = [&](double v) { return rounder(DoubleDouble(v)); };
    double of_a = 0;
    double of_b = 0;
    double of_products = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      const double ai = round(a[i]);
      const double bi = round(b[i]);
      of_a += (ai - a[i]) * b[i];
      of_b += (bi - b[i]) * a[i];
      if (narrow == precision.storage) of_products += round(ai * bi) - ai * bi;
    }
    worst = std::max(worst, std::abs(of_a) + std::abs(of_b) + std::abs(of_products));
  }
  return worst;
}

std::vector<double> products(std::span<const double> a, std::span<const double> b) {
  std::vector<double> t(a.size());
  std::transform(a.begin(), a.end(), b.begin(), t.begin(), std::multiplies{});
  return t;
}

}  // namespace

Survey survey(std::span<const double> a, std::span<const double> b) {
  std::vector<double> t = products(a, b);
  const double reach = reach_of(t);
  return {reach, seen_of(std::move(t)), seen_in_factors(a, b)};
}

double error_beside_small_terms(std::span<const double> a, std::span<const double> b) {
  const auto n = static_cast<double>(a.size());
  const double worst = roundoff.gamma(n);
  if (roundoff.sums == Sums::worst_case || roundoff.truncates) return worst;
  double of_one_sign = 0;
  if (wants_survey(a.size())) {
    const std::vector<double> t = products(a, b);
    const double mass =
        std::accumulate(t.begin(), t.end(), 0.0, [](double sum, double ti) { return sum + std::abs(ti); });
    if (mass > 0) of_one_sign = n * reach_of(t) / mass;
  }
  return std::min(worst, roundoff.u_sum * (4 * std::sqrt(n) + of_one_sign));
}

}  // namespace sgdref
