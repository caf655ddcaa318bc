// What a number type must offer for the models, the manifolds and the step to run on it.
#pragma once

#include <concepts>

namespace sgdref {

enum class Function { sqrt, exp, log, log1p, tanh, erf, sin, cos, atan };

// One specialisation adapts a type. It has
//   approx(s)      a nearby double, for choosing among formulas that agree (a pivot, a count of iterations);
//   apply(f, s)    an elementary function;
//   digits()       the significand's bits;
// and it may replace by_sign, sigmoid, softplus, sinc or widen below with a member of that name.
template <class S>
struct Adapter;

template <class S>
concept Scalar = requires(const S& a, const S& b) {
  S(1.0);
  S(-a + b - a * b / a);
  { Adapter<S>::approx(a) } -> std::same_as<double>;
  { Adapter<S>::apply(Function::exp, a) } -> std::same_as<S>;
};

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
  if constexpr (requires { Adapter<S>::by_sign(s, left, right); }) {
    return Adapter<S>::by_sign(s, left, right);
  } else {
    return S(s < S(0.0) ? left : s > S(0.0) ? right : 0.0);
  }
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
}  // namespace sgdref
