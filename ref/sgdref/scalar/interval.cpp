#include "sgdref/scalar/interval.hpp"

#include <algorithm>

namespace sgdref {

Real Interval::lower() const {
  Real end;
  mpfi_get_left(end.get(), get());
  return end;
}

Real Interval::upper() const {
  Real end;
  mpfi_get_right(end.get(), get());
  return end;
}

Interval Adapter<Interval>::apply(Function f, const Interval& s) {
  if (f == Function::erf) {
    // MPFI lacks erf. It increases, so the ends map to the ends.
    Real low = s.lower();
    Real high = s.upper();
    mpfr_erf(low.get(), low.get(), MPFR_RNDD);
    mpfr_erf(high.get(), high.get(), MPFR_RNDU);
    return Interval::of(mpfi_interv_fr, low, high);
  }
  if (f == Function::sqrt && mpfi_has_zero(s.get()) != 0) {
    // The argument is a sum of squares, which only its enclosure takes below zero.
    return Interval::of(mpfi_sqrt, Interval::of(mpfi_abs, s));
  }
  if ((f == Function::sin || f == Function::cos) && !(std::abs(math::approx(s.upper() - s.lower())) < 1)) {
    return widen(Interval(0.0), Interval(1.0));  // spares MPFI the reduction of an enclosure that has blown up
  }
  using Unary = int (*)(mpfi_ptr, mpfi_srcptr);
  constexpr std::array<Unary, 9> in_enum_order{mpfi_sqrt, mpfi_exp, mpfi_log, mpfi_log1p, mpfi_tanh,
                                               nullptr,   mpfi_sin, mpfi_cos, mpfi_atan};
  return Interval::of(in_enum_order.at(static_cast<std::size_t>(f)), s);
}

Interval Adapter<Interval>::by_sign(const Interval& s, double left, double right) {
  if (mpfi_is_strictly_neg(s.get()) != 0) return Interval(left);
  if (mpfi_is_strictly_pos(s.get()) != 0) return Interval(right);
  Interval hull(0.0);
  if (mpfi_is_zero(s.get()) == 0)
    mpfi_interv_d(hull.get(), std::min({left, right, 0.0}), std::max({left, right, 0.0}));
  return hull;
}

Interval Adapter<Interval>::sinc(const Interval& s) {
  // |sin(s)/s − 1| ≤ s².
  return mpfi_has_zero(s.get()) != 0 ? widen(Interval(1.0), s * s) : math::sin(s) / s;
}

Interval Adapter<Interval>::widen(const Interval& s, const Interval& radius) {
  return s + Interval::of(mpfi_union, radius, -radius);
}

}  // namespace sgdref
