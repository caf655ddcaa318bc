// Every floating type of Boost.Multiprecision as a scalar. Its arithmetic and its functions are Boost's own.
#pragma once

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/log1p.hpp>
#include <boost/multiprecision/number.hpp>

#include <limits>

#include "sgdref/scalar/scalar.hpp"

namespace sgdref {

// A formula keeps the results of its operations, and an expression template would refer to dead temporaries.
// run_in (run/run_in.hpp) takes a type that has them, and computes in this one.
template <class Backend>
using PlainNumber = boost::multiprecision::number<Backend, boost::multiprecision::et_off>;

template <class Backend>
requires(boost::multiprecision::number_category<Backend>::value ==
         boost::multiprecision::number_kind_floating_point) struct Adapter<PlainNumber<Backend>> {
  using S = PlainNumber<Backend>;

  static double approx(const S& s) { return static_cast<double>(s); }
  static S apply(Function f, const S& s) { return by_overloads(f, s); }
  // From epsilon, which is also right for decimal types and for those whose precision is set at run time.
  static long digits() {
    int exponent = 0;
    frexp(std::numeric_limits<S>::epsilon(), &exponent);
    return 2 - exponent;
  }
};

}  // namespace sgdref
