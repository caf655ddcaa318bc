// Elementary functions of a pair of doubles. MPFR takes microseconds for one, so the common ones are first taken
// from a table and a short series. That value is kept only if its error cannot change how it rounds to any format,
// so the bits of every run are MPFR's.
#include "sgdref/scalar/double_double.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <numbers>
#include <vector>

#include "sgdref/base/simd.hpp"

namespace sgdref {
namespace {

using Pair = DoubleDouble;

// The series below are cut at 2⁻⁹⁵ of their value, their tails in plain double round by under 2⁻⁸⁸, and a
// subtraction of 1 amplifies the pairs' own 2⁻¹⁰¹ by under 2¹¹. tests/scalar/elementary.cpp measures the total.
constexpr double series_error = 0x1p-82;

Pair pair_of(const Real& value) {
  const double head = math::approx(value);
  return Pair(head, math::approx(value - Real(head)));
}

Pair by_mpfr(Function f, const Pair& s) {
  const auto scope = with_bits(128);
  return pair_of(Adapter<Real>::apply(f, Real(s.high) + Real(s.low)));
}

struct Tables {
  static constexpr int exp_nodes = 256;  // in a factor 2
  static constexpr int erf_nodes = 64;   // in a unit
  static constexpr int erf_terms = 15;

  std::array<double, 3> step{};  // log 2/256, in parts whose first two have products with 2²⁰ that are exact
  std::array<double, exp_nodes> power_high, power_low;  // apart, so that vectors can gather them
  std::array<Pair, 4> inverse_factorials;               // of 1, 2, 3 and 4
  Pair two_over_root_pi;

  Tables() {
    const auto scope = with_bits(160);
    const Real unit = math::log(Real(2)) / Real(exp_nodes);
    Real rest = unit;
    for (std::size_t k = 0; k < 3; ++k) {
      const double part = math::approx(rest);
      step.at(k) = k < 2 ? std::bit_cast<double>(std::bit_cast<std::uint64_t>(part) >> 21 << 21) : part;
      rest = rest - Real(step.at(k));
    }
    const Real factor = math::exp(unit);
    Real power(1);
    for (std::size_t k = 0; k < exp_nodes; ++k) {
      const Pair entry = pair_of(std::exchange(power, power * factor));
      power_high.at(k) = entry.high;
      power_low.at(k) = entry.low;
    }
    inverse_factorials = {Pair(1), Pair(0.5), Pair(1) / Pair(6), Pair(1) / Pair(24)};
    two_over_root_pi = pair_of(Real(2) / math::sqrt(math::pi<Real>()));
  }
};

const Tables& tables() {
  static const Tables made;
  return made;
}

// eˢ = 2^(k/256)·(1 + p), where s = k·log 2/256 + r and p = eʳ − 1. For |s| < 600.
struct Exponential {
  Pair power;
  Pair p;

  Exponential(const Tables& table, const Pair& s) {
    const double k = std::nearbyint(s.high * (Tables::exp_nodes / std::numbers::ln2));
    const Pair r =
        Pair::sum(s.high, -k * table.step[0]) + Pair::sum(s.low, -k * table.step[1]) - Pair(k * table.step[2]);
    const double h = r.high;
    Pair sum(1.0 / 120 + h * (1.0 / 720 + h * (1.0 / 5040 + h * (1.0 / 40320 + h / 362880))));
#pragma GCC unroll 4
    for (int n = 3; n >= 0; --n) sum = table.inverse_factorials[n] + r * sum;
    p = r * sum;
    const auto whole = static_cast<std::int32_t>(k);
    const std::int32_t node = whole & (Tables::exp_nodes - 1);
    const double scale = std::bit_cast<double>(std::int64_t{1023 + (whole >> 8)} << 52);
    power = Pair(scale * table.power_high.data()[node], scale * table.power_low.data()[node]);
  }

  [[nodiscard]] Pair value() const { return power + power * p; }
  [[nodiscard]] Pair less_one() const { return (power - Pair(1)) + power * p; }
};

// For 0 < s ≤ 25.
Pair tanh_of(const Tables& table, const Pair& s) {
  const Pair grown = Exponential(table, s + s).less_one();
  return grown / (grown + Pair(2));
}

// The high part is the nearest double, and the low part's sign says on which side of it the value lies.
bool is_settled(const Pair& value) {
  const double error = series_error * std::abs(value.high);
  return std::abs(value.low) > error && value.high + (value.low + std::copysign(error, value.low)) == value.high;
}

// One step of Newton's method from the library's y: with d = (1 + t)e⁻ʸ − 1, log(1 + t) = y + d − d²/2.
Pair log_of(const Tables& table, const Pair& one_plus_t, const Pair& t, double y) {
  const Exponential inverse(table, Pair(-y));
  const Pair d = std::abs(y) < 0.5 ? t + one_plus_t * inverse.less_one() : one_plus_t * inverse.value() - Pair(1);
  return Pair(y) + (d - Pair(d.high * d.high / 2));
}

// Taylor's series of erf at c = j/64. With erf′(c + h) = Σ dₙhⁿ, the equation erf″ = −2s·erf′ gives
// (n + 1)dₙ₊₁ = −2(c·dₙ + dₙ₋₁). Each thread makes a node's series when it first needs it.
const std::array<Pair, Tables::erf_terms>& erf_series(int j) {
  thread_local std::vector<std::optional<std::array<Pair, Tables::erf_terms>>> made(6 * Tables::erf_nodes + 1);
  auto& series = made.at(j);
  if (series) return *series;
  const double c = static_cast<double>(j) / Tables::erf_nodes;
  series.emplace()[0] = by_mpfr(Function::erf, Pair(c));
  Pair before;
  Pair d = tables().two_over_root_pi * Exponential(tables(), Pair(-c * c)).value();
  for (int n = 1; n < Tables::erf_terms; ++n) {
    series->at(n) = d / Pair(n);
    before = std::exchange(d, Pair(-2) * (Pair(c) * d + before) / Pair(n));
  }
  return *series;
}

Pair erf_near(const std::array<Pair, Tables::erf_terms>& series, const Pair& h) {
  double tail = 0;
  for (std::size_t n = series.size(); n-- > 6;) tail = series[n].high + h.high * tail;
  Pair sum(tail);
  for (std::size_t n = 6; n-- > 0;) sum = series[n] + h * sum;
  return sum;
}

}  // namespace

std::optional<DoubleDouble> by_series(Function f, const DoubleDouble& s) {
  const double size = std::abs(s.high);
  if (!(size > 1e-100 && size < 1e100)) return {};
  const Tables& table = tables();
  const auto with_sign = [&](const Pair& value) { return s.high < 0 ? -value : value; };
  switch (f) {
    case Function::sqrt: {
      if (s.high < 0) return {};
      return simd::vectorised([&s, root = std::sqrt(s.high)] {
        return Pair::ordered_sum(root, (s - Pair::product(root, root)).high / (2 * root));
      });
    }
    case Function::exp:
      if (size > 600) return {};
      return simd::vectorised([&] { return Exponential(table, s).value(); });
    case Function::tanh:
      if (size > 25) return {};
      return with_sign(simd::vectorised([&] { return tanh_of(table, with_sign(s)); }));
    case Function::log:
      if (s.high < 0) return {};
      return simd::vectorised([&, y = std::log(s.high)] { return log_of(table, s, s - Pair(1), y); });
    case Function::log1p:
      if (s.high < -0.9) return {};
      return simd::vectorised([&, y = std::log1p(s.high)] { return log_of(table, s + Pair(1), s, y); });
    case Function::erf: {
      if (size > 6) return {};
      const double j = std::nearbyint(size * Tables::erf_nodes);
      const auto& series = erf_series(static_cast<int>(j));
      return with_sign(
          simd::vectorised([&] { return erf_near(series, with_sign(s) - Pair(j / Tables::erf_nodes)); }));
    }
    case Function::sin:
    case Function::cos:
    case Function::atan:
      return {};
  }
  unhandled_enumerator();
}

std::optional<DoubleDouble> settled_by_series(Function f, const DoubleDouble& s) {
  const std::optional<Pair> value = by_series(f, s);
  return value && is_settled(*value) ? value : std::nullopt;
}

void settle_each(Function f, std::span<DoubleDouble> values) {
  if (f != Function::exp && f != Function::tanh) return std::fill(values.begin(), values.end(), Pair(NAN));
  const Tables& table = tables();
  // The series of 0 is exact, and so is never settled.
  for (Pair& s : values) {
    if (!(std::abs(s.high) > 1e-100 && std::abs(s.high) <= (f == Function::exp ? 600 : 25))) s = Pair(0);
  }
  const auto on_each = [all = values.data(), n = values.size()](const auto& series) {
    simd::vectorised([=] {
      SGDREF_INDEPENDENT
      for (std::size_t i = 0; i < n; ++i) {
        const Pair value = series(all[i].high, all[i].low);
        all[i].high = value.high;
        all[i].low = value.low;
      }
    });
  };
  if (f == Function::exp) {
    on_each([&table](double high, double low) { return Exponential(table, Pair(high, low)).value(); });
  } else {
    on_each([&table](double high, double low) {
      const double sign = std::copysign(1.0, high);
      const Pair value = tanh_of(table, Pair(sign * high, sign * low));
      return Pair(sign * value.high, sign * value.low);
    });
  }
  for (Pair& value : values) value.high = is_settled(value) ? value.high : NAN;
}

DoubleDouble Adapter<DoubleDouble>::apply(Function f, const DoubleDouble& s) {
  if (f == Function::exp && s.high < -800) return Pair(0);  // as behind a mask
  // A root may well be exact, and only the judge takes roots of pairs.
  const std::optional<Pair> value = f == Function::sqrt ? by_series(f, s) : settled_by_series(f, s);
  return value ? *value : by_mpfr(f, s);
}

}  // namespace sgdref
