// The error-carrying scalar. Running a formula on it gives the formula's value, nearly exactly, and a bound on how
// far from that value any program can land that evaluates the formula, or an expansion of it, in a given precision.
// docs/rule.md has the table of these bounds.
#pragma once

#include <algorithm>
#include <cmath>

#include "sgdref/bound/sum_error.hpp"
#include "sgdref/linalg/primitives.hpp"

namespace sgdref {

template <Scalar V>
struct Tracked {
  V value{};
  double error = 0;
  // The formula's value with every term taken positive. Rounding is charged on this and not on |value|, so that the
  // bound also holds for s³ − 3s where the text says s(s² − 3).
  double mass = 0;

  Tracked() = default;
  Tracked(const V& exact, double bound, double size) : value(exact), error(bound), mass(size) {}

  // An input, which the judged program has to round unless its format holds it.
  explicit Tracked(double input) : value(input), mass(std::abs(input)) {
    const double spread = input * roundoff.splitter;
    const double rounding = roundoff.u * mass;
    error = (spread - (spread - input) == input ? 0.0 : rounding) +
            (mass < roundoff.least_normal ? std::min(mass, roundoff.tiny) : 0.0);
  }

  [[nodiscard]] double size() const { return std::abs(math::approx(value)); }

  // The result of one operation whose operands brought the error `inherited`.
  static Tracked rounded(const V& exact, double inherited, double size) {
    return {exact, inherited + roundoff.u * (size + inherited) + roundoff.tiny, size};
  }
  static double product_error(const Tracked& a, const Tracked& b) {
    return a.mass * b.error + (b.mass + b.error) * a.error;
  }

  friend Tracked operator-(const Tracked& a) { return {-a.value, a.error, a.mass}; }
  friend Tracked operator+(const Tracked& a, const Tracked& b) {
    return rounded(a.value + b.value, a.error + b.error, a.mass + b.mass);
  }
  friend Tracked operator-(const Tracked& a, const Tracked& b) { return a + -b; }
  friend Tracked operator*(const Tracked& a, const Tracked& b) {
    return rounded(a.value * b.value, product_error(a, b), a.mass * b.mass);
  }
  friend Tracked operator/(const Tracked& a, const Tracked& b) {
    // By reciprocals, which a loop over one divisor takes only once.
    const V inverse = V(1.0) / b.value;
    const double size = a.mass * std::abs(math::approx(inverse));
    const double inherited = (a.error + size * b.error) * (1 / std::max(b.size() - b.error, 0.0));
    return rounded(a.value * inverse, inherited + roundoff.u_fast_division * size, size);
  }
};

// The judge's scalar, for every precision but quad.
using Bounded = Tracked<DoubleDouble>;

template <>
inline constexpr bool vectorises<Bounded> = true;

template <Scalar V>
struct Adapter<Tracked<V>> {
  using T = Tracked<V>;

  static double approx(const T& s) { return math::approx(s.value); }
  static long digits() { return Adapter<V>::digits(); }

  static T apply(Function f, const T& s) { return from_pair(f, s, Adapter<V>::apply(f, s.value)); }

  // As in Adapter<double>.
  static V as_pair(const T& s) requires std::same_as<V, DoubleDouble> { return s.value; }
  static T from_pair(Function f, const T& s, const V& value) {
    const double size = std::abs(math::approx(value));
    return from_library(value, change(f, approx(s), s.error) + shortcut_error(f, s, size), size);
  }

  // Libraries form these two as ½ + ½ tanh(s/2) and log(1 + eˢ), which err absolutely where the value is small.
  static T sigmoid(const T& s) {
    const double by_tanh = roundoff.precision.fast_math ? intrinsic_tanh / 2 : 0;
    return from_library(math::sigmoid(s.value), s.error / 4 + by_tanh + past_threshold(s), 1);
  }
  static T softplus(const T& s) {
    return from_library(math::softplus(s.value), s.error + past_threshold(s), 1 + std::max(approx(s), 0.0));
  }
  static T sinc(const T& s) {
    const double by_sin = s.size() > 0 ? shortcut_error(Function::sin, s, 1) / s.size() : 0;
    return from_library(math::sinc(s.value), s.error / 2 + by_sin, 1);
  }

  static T min(const T& a, const T& b) {
    T smaller = b.value < a.value ? b : a;
    // A program may have taken the other one.
    if (!(std::abs(math::approx(a.value - b.value)) > a.error + b.error))
      smaller.error = std::max(a.error, b.error);
    return smaller;
  }

  // Within its own error of the kink a program may be on either side, and libraries differ at the kink itself.
  static T by_sign(const T& s, double left, double right) {
    if (s.size() > s.error) return T(approx(s) < 0 ? left : right);
    ++kinks_met;
    const V ours = math::by_sign(s.value, left, right);
    const double at = math::approx(ours);
    const double size = std::max(std::abs(left), std::abs(right));
    return T::rounded(ours, std::max({std::abs(left - at), std::abs(right - at), std::abs(at)}), size);
  }

 private:
  static T from_library(const V& value, double inherited, double size) {
    return {value, inherited + roundoff.library * (size + inherited) + roundoff.tiny, size};
  }

  // Shadows take a quarter of a function's bound as their noise, since rounding stays well within it. The next two
  // errors reach theirs, and with one sign, so there they count whole.
  static double whole() { return roundoff.sums == Sums::of_shadows ? 4 : 1; }

  // PyTorch's softplus is s itself above 20, and its derivative 1. Each is then off by less than e⁻ˢ.
  static double past_threshold(const T& s) {
    return approx(s) + s.error > 20 ? whole() * std::exp(s.error - approx(s)) : 0;
  }

  // In double, XLA takes log1p from a rational function down to s = 1 − √2. Measured on a grid of 2·10⁶ points,
  // that errs by 240u at its end, and by under 2u above −0.34.
  static double end_of_series(const T& s) {
    const bool near_the_end = approx(s) + s.error > -0.4143 && approx(s) - s.error < -0.34;
    return near_the_end && roundoff.precision.storage == binary64 ? whole() * 256 * roundoff.u : 0;
  }

  static constexpr double intrinsic_tanh = 1.01 * 0x1p-11;

  // The error of the usual short ways to f(s), beyond the library's relative one. Those of CUDA's intrinsics are
  // from its Programming Guide.
  static double shortcut_error(Function f, const T& s, double size) {
    const bool fast = roundoff.precision.fast_math;
    switch (f) {
      case Function::tanh:  // (e²ˢ − 1)/(e²ˢ + 1) errs absolutely near 0
        return roundoff.library / 2 + (fast ? intrinsic_tanh * size : 0);
      case Function::erf:  // so do 2Φ − 1 and log(1 + s)
        return roundoff.library / 2;
      case Function::log1p:
        return roundoff.library / 2 + end_of_series(s) * size;
      case Function::exp:
        return fast ? 1.173 * s.size() * 0x1p-23 * size : 0;
      case Function::log:
        return fast ? 0x1p-21 : 0;
      case Function::sin:
      case Function::cos:
        return fast ? 0x1p-21 + s.size() * 0x1p-23 : 0;
      case Function::sqrt:
      case Function::atan:
        return 0;
    }
    unhandled_enumerator();
  }

  // sup |f(t) − f(s)| over |t − s| ≤ e.
  static double change(Function f, double s, double e) {
    switch (f) {
      case Function::sqrt:
        return s > e ? e / (std::sqrt(s) + std::sqrt(s - e)) : std::sqrt(e);
      case Function::exp:
        return -std::exp(s + e) * std::expm1(-e);
      case Function::log:
        return e / std::max(s - e, 0.0);
      case Function::log1p:
        return e / std::max(1 + s - e, 0.0);
      case Function::erf:
        return 1.13 * e;  // 2/√π, rounded up
      case Function::tanh:
      case Function::sin:
      case Function::cos:
      case Function::atan:
        return e;  // their slopes are within ±1
    }
    unhandled_enumerator();
  }
};

// The exact sum, and what SumRule needs to know of its terms.
template <class V>
struct Sum<Tracked<V>> {
  using T = Tracked<V>;

  V total{};
  Terms terms;

  void add(const T& a, const T& b) {
    // Of each factor's error, as much as one rounding is taken to be one.
    const double in_a = std::min(a.error, roundoff.u * a.mass);
    const double in_b = std::min(b.error, roundoff.u * b.mass);
    const double mass = a.mass * b.mass;
    const double cut = roundoff.u_cut * mass;
    merge({a.value * b.value,
           {mass, mass * mass, std::max(in_a * b.mass, cut) + std::max(in_b * a.mass, cut),
            (a.error - in_a) * b.mass + (b.error - in_b) * a.mass + a.error * b.error}});
  }
  void merge(const Sum& other) {
    total = total + other.total;
    terms.mass += other.terms.mass;
    terms.squares += other.terms.squares;
    terms.rounded += other.terms.rounded;
    terms.inherited += other.terms.inherited;
  }
  [[nodiscard]] T result(std::size_t n, const Survey& found = {}) const {
    const double size = std::abs(math::approx(total));
    return {total, SumRule(static_cast<double>(n)).error(terms, size, found), size};
  }

  // The same, after a look at the factors a(i) and b(i) where the bound asks for one.
  template <class A, class B>
  [[nodiscard]] T result(std::size_t n, const A& a, const B& b) const {
    if (!wants_survey(n)) return result(n);
    // With their masses for their sizes, so that it holds for an expansion of the factors' formulas too.
    const auto signed_mass = [](const T& factor) { return std::copysign(factor.mass, math::approx(factor)); };
    std::vector<double> first(n);
    std::vector<double> second(n);
    for (std::size_t i = 0; i < n; ++i) {
      first[i] = signed_mass(a(i));
      second[i] = signed_mass(b(i));
    }
    return result(n, survey(first, second));
  }
};

}  // namespace sgdref
