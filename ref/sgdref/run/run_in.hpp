// A run in a number type of the caller's choice, such as any floating type of Boost.Multiprecision.
#pragma once

#include "sgdref/run/stepper.hpp"
#include "sgdref/scalar/multiprecision.hpp"

namespace sgdref {

// The scalar that computes for a Number.
template <class Number>
struct ScalarFor {
  using type = Number;
};
template <class Backend>
struct ScalarFor<boost::multiprecision::number<Backend, boost::multiprecision::et_on>> {
  using type = PlainNumber<Backend>;
};

// Calls observe(t, x) for the start and for each recorded state. x is a Matrix<Number>.
template <class Number, class Observer>
void run_in(const Case& c, const Inputs& inputs, const Observer& observe) {
  using S = typename ScalarFor<Number>::type;
  Stepper<S> stepper(Training(c, inputs));
  Matrix<S> x = rounded_to<S>(inputs.start);
  for (std::uint64_t t = 0; t <= c.steps; ++t) {
    if (t > 0) stepper.step(x, t);
    if (c.records(t)) observe(t, entrywise<Number>([](const S& xi) { return Number(xi); }, x));
  }
}

}  // namespace sgdref
