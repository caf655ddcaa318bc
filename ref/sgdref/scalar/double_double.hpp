// A pair of doubles with about 104 bits: the verifier's stand-in for exact arithmetic, because it vectorises.
// A sum errs by under 2⁻¹⁰³(|a| + |b|), a product or quotient by under 2⁻¹⁰¹ of itself.
#pragma once

#include <cmath>

#include <optional>
#include <span>

#include "sgdref/scalar/real.hpp"

namespace sgdref {

struct DoubleDouble {
  double high = 0;
  double low = 0;

  DoubleDouble() = default;
  explicit DoubleDouble(double head, double tail = 0) : high(head), low(tail) {}

  // Knuth's and Dekker's error-free transformations.
  static DoubleDouble sum(double a, double b) {
    const double s = a + b;
    const double b_part = s - a;
    return DoubleDouble(s, (a - (s - b_part)) + (b - b_part));
  }
  static DoubleDouble product(double a, double b) { return DoubleDouble(a * b, std::fma(a, b, -(a * b))); }
  static DoubleDouble ordered_sum(double large, double small) {
    return DoubleDouble(large + small, small - ((large + small) - large));
  }

  friend DoubleDouble operator-(const DoubleDouble& a) { return DoubleDouble(-a.high, -a.low); }
  friend DoubleDouble operator+(const DoubleDouble& a, const DoubleDouble& b) {
    const DoubleDouble s = sum(a.high, b.high);
    return ordered_sum(s.high, s.low + (a.low + b.low));
  }
  friend DoubleDouble operator-(const DoubleDouble& a, const DoubleDouble& b) { return a + -b; }
  friend DoubleDouble operator*(const DoubleDouble& a, const DoubleDouble& b) {
    const DoubleDouble p = product(a.high, b.high);
    return ordered_sum(p.high, std::fma(a.low, b.high, std::fma(a.high, b.low, p.low)));
  }
  friend DoubleDouble operator/(const DoubleDouble& a, const DoubleDouble& b) {
    const double q = a.high / b.high;
    return ordered_sum(q, (a - b * DoubleDouble(q)).high / b.high);
  }
  friend bool operator<(const DoubleDouble& a, const DoubleDouble& b) { return (a - b).high < 0; }
  friend bool operator>(const DoubleDouble& a, const DoubleDouble& b) { return b < a; }
};

template <>
struct Adapter<DoubleDouble> {
  static double approx(const DoubleDouble& s) { return s.high; }
  static long digits() { return 104; }
  // To a relative 2⁻⁸², and with the exact value's nearest double for its high part.
  static DoubleDouble apply(Function f, const DoubleDouble& s);
};

// f(s) to a relative 2⁻⁸², for the common functions at moderate arguments.
std::optional<DoubleDouble> by_series(Function f, const DoubleDouble& s);
// The same, if it rounds to every format as the exact value does.
std::optional<DoubleDouble> settled_by_series(Function f, const DoubleDouble& s);

// Each s becomes such an f(s), or NaN where that takes more than the series of exp and tanh, which vectorise.
void settle_each(Function f, std::span<DoubleDouble> values);

}  // namespace sgdref
