// Grönwall's inequality, as BGJ §5 uses it. Let h_0 = a and h_{t+1} = h_t + b h_t^(k−1). A non-negative sequence
// with m_t ≥ a + b Σ_{s<t} m_s^(k−1) stays at or above h_t, and with ≤ it stays at or below. For k = 2, h_t = a(1 +
// b)^t ≤ a e^(bt). Everything is decided in rationals or intervals.
#include "kit/claim.hpp"
#include "sgdref/theory/growth.hpp"

namespace sgdref::proofs::gronwall {

const Claim claim(__FILE__, Evidence::exact, "BGJ §5, Grönwall",
                  "A summed inequality keeps m_t on its side of h_t, and for k = 2, h_t ≤ a e^(bt)");

// `side` is 1 for ≥ and −1 for ≤. The sequence h grows at `rate` times b.
bool compares(int side, double rate) {
  const int k = any_int(2, 4);
  const Rational a = any_fraction(0.1, 1), b = any_fraction(0.1, 1);
  Rational h = a, sum = a;
  for (int t = 0; t < 6; ++t) {
    const Rational m = sum * (1 + side * any_fraction(0, 0.1));
    if (side * cmp(m, h) < 0) return false;
    sum += b * math::power(m, k - 1);
    h += rate * b * math::power(h, k - 1);
  }
  return true;
}

bool is_below_exponential(double rate) {
  const double a = any_fraction(0.1, 1), b = any_fraction(0.01, 2);
  const int t = any_int(0, 60);
  const Rational h = a * math::power(Rational(1 + b), t);
  return mpfr_cmp_q(gronwall_bound(Interval(a), Interval(rate * b), t).lower().get(), h.get_mpq_t()) >= 0;
}

bool brackets_the_time(double rate) {
  const double a = any_fraction(0.01, 0.25), b = any_fraction(0.01, 1), epsilon = any_fraction(0.5, 1);
  int t = 0;
  for (Rational h = a; h < epsilon; h *= 1 + b) ++t;
  const TimeBracket bracket = hitting_time_bracket(a, rate * b, 2, epsilon);
  return bracket.earliest <= t && t <= bracket.latest && bracket.latest <= bracket.earliest + 1;
}

RC_GTEST_PROP(gronwall, Comparison, ()) { RC_ASSERT(compares(1, 1) && compares(-1, 1)); }
RC_GTEST_PROP(gronwall, Exponential, ()) { RC_ASSERT(is_below_exponential(1)); }
RC_GTEST_PROP(gronwall, HittingTime, ()) { RC_ASSERT(brackets_the_time(1)); }

TEST(gronwall, WrongVersions) {
  reject("m_t above the sequence of 2b", always([] { return compares(1, 2); }));
  reject("m_t below the sequence of b/2", always([] { return compares(-1, 0.5); }));
  reject("h_t ≤ a e^(0.9bt)", always([] { return is_below_exponential(0.9); }));
  reject("the hitting time of 0.9b", always([] { return brackets_the_time(0.9); }));
}

}  // namespace sgdref::proofs::gronwall
