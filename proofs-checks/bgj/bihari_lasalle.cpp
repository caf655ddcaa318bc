// The Bihari–LaSalle inequality, as BGJ §5 needs it. Let h_0 = a, h_{t+1} = h_t + b h_t^(k−1), and q = k − 2 ≥ 1.
// Then
//     a(1 − q b' a^q t)^(−1/q) ≤ h_t ≤ a(1 − q b a^q t)^(−1/q),     b' = b/(1 + q b ε^q),
// the left while h has not passed ε before t, the right while its bracket is positive. The two hitting times of ε
// enclose the true one, and their ratio tends to 1 as b → 0. The sequence runs in 256-bit intervals.
#include "kit/claim.hpp"
#include "sgdref/theory/growth.hpp"

namespace sgdref::proofs::bihari_lasalle {

const Claim claim(__FILE__, Evidence::exact, "BGJ §5, Bihari–LaSalle",
                  "For k ≥ 3, h_t lies between two explicit bounds, which meet as b → 0");

struct Growth {
  int k = any_int(3, 5);
  double a = any_fraction(0.2, 0.45);
  double b = any_fraction(0.1, 2);
  double epsilon = any_fraction(0.5, 1);

  // h_0 up to the first term that is surely ε or more.
  [[nodiscard]] std::vector<Interval> terms() const {
    std::vector h{Interval(a)};
    while (!surely_at_most(Interval(epsilon), h.back()))
      h.push_back(h.back() + Interval(b) * math::power(h.back(), k - 1));
    return h;
  }
};

bool is_enclosed(double lower_rate, double upper_rate) {
  const Growth g;
  const std::vector<Interval> h = g.terms();
  for (std::size_t t = 1; t < h.size(); ++t) {
    const auto lower = bihari_lower(Interval(g.a), Interval(lower_rate * g.b), g.k, Interval(g.epsilon), t);
    const auto upper = bihari_upper(Interval(g.a), Interval(upper_rate * g.b), g.k, t);
    if (!lower || !surely_at_most(*lower, h[t]) || (upper && !surely_at_most(h[t], *upper))) return false;
  }
  return true;
}

// n/b' − n/b = q n ε^q < (ε/a)^q whatever b is, while the time grows like 1/b. Each end is rounded up by at most 1.
bool is_tight(double lower_rate) {
  Growth g;
  g.b = std::ldexp(g.b, -any_int(0, 6));
  const auto time = static_cast<double>(g.terms().size() - 1);
  const double earliest = hitting_time_bracket(g.a, g.b, g.k, g.epsilon).earliest;
  const double latest = hitting_time_bracket(g.a, lower_rate * g.b, g.k, g.epsilon).latest;
  return earliest <= time && time <= latest && latest - earliest <= std::pow(g.epsilon / g.a, g.k - 2) + 1;
}

RC_GTEST_PROP(bihari_lasalle, BothSides, ()) { RC_ASSERT(is_enclosed(1, 1)); }
RC_GTEST_PROP(bihari_lasalle, Tightness, ()) { RC_ASSERT(is_tight(1)); }

TEST(bihari_lasalle, WrongVersions) {
  reject("the lower bound with 1.1b", always([] { return is_enclosed(1.1, 1); }));
  reject("the upper bound with 0.9b", always([] { return is_enclosed(1, 0.9); }));
  reject("a lower bound with 0.9b is tight too", always([] { return is_tight(0.9); }));
}

}  // namespace sgdref::proofs::bihari_lasalle
