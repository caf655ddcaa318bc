// BGJ (5.2) is printed as a lower bound: m_t ≥ a + b Σ_{s<t} m_s^(k−1) is to give m_t ≥ a(1 − c a^q t)^(−1/q), with
// q = k − 2. The constant c is undefined. Appendix C and the use in §5.1 show that it stands for qb, with b itself.
// That is false: k = 3 and a = b = ½ allow m_1 = 5/8 < 2/3. The expression is an upper bound. It becomes a lower
// bound with b' = b/(1 + q b ε^q) while m ≤ ε, and b'/b → 1 as b → 0, so the proof's conclusion stands.
#include "kit/claim.hpp"

namespace sgdref::proofs::equation_5_2 {

const Claim claim(__FILE__, Evidence::counterexample, "BGJ (5.2)",
                  "Printed: the Bihari–LaSalle expression is a lower bound, with a constant that stands for qb. It "
                  "needs qb/(1 + qbε^q)");

// Whether h_t ≥ a(1 − q·rate·a^q t)^(−1/q), raised to the power q so that it stays in the rationals.
bool is_lower_bound(int q, const Rational& a, const Rational& b, int t, bool corrected) {
  Rational h = a, epsilon = a;
  for (int s = 0; s < t; ++s) {
    epsilon = h;
    h += b * math::power(h, q + 1);
  }
  const Rational rate = corrected ? Rational(b / (1 + q * b * math::power(epsilon, q))) : b;
  return math::power(h, q) * (1 - q * rate * math::power(a, q) * t) >= math::power(a, q);
}

TEST(equation_5_2, Counterexample) {
  reject("as printed, at k = 3, a = b = ½, t = 1", is_lower_bound(1, 0.5, 0.5, 1, false));
}

RC_GTEST_PROP(equation_5_2, OnlyTheCorrectedFormHolds, ()) {
  const int q = any_int(1, 3), t = any_int(1, 5);
  const double a = any_fraction(0.01, 1), b = any_fraction(0.01, 1);
  RC_ASSERT(is_lower_bound(q, a, b, t, true) && !is_lower_bound(q, a, b, t, false));
}

}  // namespace sgdref::proofs::equation_5_2
