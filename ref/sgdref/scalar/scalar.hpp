// What a number type must offer for the models, the manifolds and the step to run on it.
#pragma once

#include <cmath>
#include <concepts>

#include "sgdref/base/error.hpp"

namespace sgdref {

enum class Function { sqrt, exp, log, log1p, tanh, erf, sin, cos, atan };

// One specialisation adapts a type. It has
//   approx(s)      a nearby double, for choosing among formulas that agree (a pivot, a count of iterations);
//   apply(f, s)    an elementary function;
//   digits()       the significand's bits;
// and it may replace constant, by_sign, min, sigmoid, softplus or sinc below with a member of that name.
template <class S>
struct Adapter;

template <class S>
concept Ordered = requires(const S& a, const S& b) {
  { a < b } -> std::convertible_to<bool>;
  { a > b } -> std::convertible_to<bool>;
};

// For a type that encloses a value, and so cannot always be compared with zero.
template <class S>
concept DecidesSigns = requires(const S& s) {
  Adapter<S>::by_sign(s, 0.0, 1.0);
};

// All that the library asks of a number type. tests/any_scalar runs every step on a type that has nothing else.
template <class S>
concept Scalar = std::semiregular<S> && requires(const S& a, const S& b) {
  S(1.0);
  { -a } -> std::convertible_to<S>;
  { a + b } -> std::convertible_to<S>;
  { a - b } -> std::convertible_to<S>;
  { (a * b) } -> std::convertible_to<S>;
  { a / b } -> std::convertible_to<S>;
  { Adapter<S>::approx(a) } -> std::same_as<double>;
  { Adapter<S>::apply(Function::exp, a) } -> std::same_as<S>;
  { Adapter<S>::digits() } -> std::same_as<long>;
  requires Ordered<S> || DecidesSigns<S>;
};

// f(s), by the overloads that the standard library or the type's own namespace has.
template <class S>
S by_overloads(Function f, const S& s) {
  using std::atan, std::cos, std::erf, std::exp, std::log, std::log1p, std::sin, std::sqrt, std::tanh;
  switch (f) {
    // clang-format off
    case Function::sqrt: return sqrt(s);
    case Function::exp: return exp(s);
    case Function::log: return log(s);
    case Function::log1p: return log1p(s);
    case Function::tanh: return tanh(s);
    case Function::erf: return erf(s);
    case Function::sin: return sin(s);
    case Function::cos: return cos(s);
    case Function::atan: return atan(s);
      // clang-format on
  }
  unhandled_enumerator();
}

namespace math {

// clang-format off
template <Scalar S> double approx(const S& s) { return Adapter<S>::approx(s); }
template <Scalar S> S sqrt(const S& s) { return Adapter<S>::apply(Function::sqrt, s); }
template <Scalar S> S exp(const S& s) { return Adapter<S>::apply(Function::exp, s); }
template <Scalar S> S log(const S& s) { return Adapter<S>::apply(Function::log, s); }
template <Scalar S> S log1p(const S& s) { return Adapter<S>::apply(Function::log1p, s); }
template <Scalar S> S tanh(const S& s) { return Adapter<S>::apply(Function::tanh, s); }
template <Scalar S> S erf(const S& s) { return Adapter<S>::apply(Function::erf, s); }
template <Scalar S> S sin(const S& s) { return Adapter<S>::apply(Function::sin, s); }
template <Scalar S> S cos(const S& s) { return Adapter<S>::apply(Function::cos, s); }
template <Scalar S> S atan(const S& s) { return Adapter<S>::apply(Function::atan, s); }
template <Scalar S> S pi() { return S(4.0) * math::atan(S(1.0)); }
// clang-format on

// A number that programs hold apart from their arrays, as they do the step size; formula() computes it. It is never
// held in a format narrower than float, however narrow the arrays are.
template <Scalar S, std::invocable Formula>
S constant(const Formula& formula) {
  if constexpr (requires { Adapter<S>::constant(formula); }) {
    return Adapter<S>::constant(formula);
  } else {
    return formula();
  }
}

template <Scalar S>
S constant(double value) {
  return math::constant<S>([value] { return S(value); });
}

template <class S>
S power(const S& s, int n) {
  if (n == 0) return S(1.0);
  S product = s;
  for (int i = 1; i < n; ++i) product = product * s;
  return product;
}

// `left` for s < 0, `right` for s > 0, and 0 at the kink. This is the only branch that a model may take:
// types that enclose a value answer with everything between the sides when they cannot tell.
template <Scalar S>
S by_sign(const S& s, double left, double right) {
  if constexpr (DecidesSigns<S>) {
    return Adapter<S>::by_sign(s, left, right);
  } else {
    return S(s < S(0.0) ? left : s > S(0.0) ? right : 0.0);
  }
}

// The smaller of the two. It is continuous, so types that enclose a value need not know which that is.
template <Scalar S>
S min(const S& a, const S& b) {
  if constexpr (requires { Adapter<S>::min(a, b); }) {
    return Adapter<S>::min(a, b);
  } else {
    return b < a ? b : a;
  }
}

template <Scalar S>
S max(const S& a, const S& b) {
  return -math::min(S(-a), S(-b));
}

template <Scalar S>
S sigmoid(const S& s) {
  if constexpr (requires { Adapter<S>::sigmoid(s); }) {
    return Adapter<S>::sigmoid(s);
  } else {
    return S(1.0) / (S(1.0) + math::exp(S(-s)));
  }
}

// log(1 + eˢ). The two forms are equal; each is taken where it cannot overflow.
template <Scalar S>
S softplus(const S& s) {
  if constexpr (requires { Adapter<S>::softplus(s); }) {
    return Adapter<S>::softplus(s);
  } else {
    return approx(s) > 0 ? S(s + math::log1p(math::exp(S(-s)))) : math::log1p(math::exp(s));
  }
}

// sin(s)/s, and 1 at 0.
template <Scalar S>
S sinc(const S& s) {
  if constexpr (requires { Adapter<S>::sinc(s); }) {
    return Adapter<S>::sinc(s);
  } else {
    return approx(s) == 0 ? S(1.0) : S(math::sin(s) / s);
  }
}

}  // namespace math

// A value in another scalar, to the digits that both hold. It is taken apart forty bits at a time.
template <Scalar To, Scalar From>
To converted(From rest) {
  To sum(0.0);
  To unit(1.0);
  for (long left = Adapter<To>::digits() + 40; left > 0 && std::isfinite(math::approx(sum)); left -= 40) {
    const double head = math::approx(rest);
    sum = sum + unit * To(head);
    rest = (rest - From(head)) * From(0x1p40);
    unit = unit * To(0x1p-40);
  }
  return sum;
}

}  // namespace sgdref
