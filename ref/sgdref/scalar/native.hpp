// float, double and binary128, with correctly rounded elementary functions, so that no libm decides a bit.
#pragma once

#include <array>
#include <cfloat>
#include <cmath>
#include <string>

#include "sgdref/scalar/double_double.hpp"

namespace sgdref {

#if LDBL_MANT_DIG == 113
using Quad = long double;
#else
using Quad = __float128;
#endif

// A binary128 value as a sum of three doubles, each the nearest to what the ones before it leave.
using Triple = std::array<double, 3>;

template <class Q>
Triple split(const Q& q) {
  const auto head = static_cast<double>(q);
  const auto middle = static_cast<double>(q - Q(head));
  return {head, middle, static_cast<double>(q - Q(head) - Q(middle))};
}

// The value rounded to binary128. Zeros are +0, so that equal values have equal bytes.
Triple split(const Real& value);

// Exact.
Real to_real(Quad value);
// Rounded to nearest.
Quad to_quad(const Real& value);
// Enough digits to tell any two binary128 values apart.
std::string decimal(Quad value);

inline Quad magnitude(Quad q) { return q < 0 ? -q : q; }

template <>
struct Adapter<float> {
  static double approx(float s) { return s; }
  static float apply(Function f, float s);
  static long digits() { return 24; }
};

template <>
struct Adapter<double> {
  static double approx(double s) { return s; }
  static double apply(Function f, double s) { return f == Function::sqrt ? std::sqrt(s) : correctly_rounded(f, s); }
  static long digits() { return 53; }
  // With the next two, many values of a function are taken at once (settle_each).
  static DoubleDouble as_pair(double s) { return DoubleDouble(s); }
  static double from_pair(Function /*f*/, double /*s*/, const DoubleDouble& value) { return value.high; }

 private:
  static double correctly_rounded(Function f, double s);
};

template <>
struct Adapter<Quad> {
  static double approx(Quad s) { return static_cast<double>(s); }
  static Quad apply(Function f, Quad s);
  static long digits() { return 113; }
};

}  // namespace sgdref
