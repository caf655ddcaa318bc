#include "sgdref/scalar/real.hpp"

namespace sgdref {

Real Adapter<Real>::apply(Function f, const Real& s) {
  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  constexpr std::array<Unary, 9> in_enum_order{mpfr_sqrt, mpfr_exp, mpfr_log, mpfr_log1p, mpfr_tanh,
                                               mpfr_erf,  mpfr_sin, mpfr_cos, mpfr_atan};
  return Real::of(in_enum_order.at(static_cast<std::size_t>(f)), s);
}

std::string decimal(const Real& value, int digits) {
  std::string text(digits + 32, '\0');
  text.resize(mpfr_snprintf(text.data(), text.size(), "%.*Rg", digits, value.get()));
  return text;
}

}  // namespace sgdref
