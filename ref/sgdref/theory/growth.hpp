// Bounds on the recursion h_0 = a > 0, h_{t+1} = h_t + b h_t^(k−1), b > 0, which governs the search phase.
// For k ≥ 3 write q = k − 2. Then w = h^(−q) obeys w' = w(1 + b/w)^(−q), and 1 − qz ≤ (1 + z)^(−q) ≤ 1/(1 + qz).
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "sgdref/scalar/native.hpp"

namespace sgdref {

// Grönwall, k = 2: h_t = a(1 + b)^t ≤ a e^(bt).
template <Scalar S>
S gronwall_bound(const S& a, const S& b, std::uint64_t t) {
  return a * math::exp(S(b * S(static_cast<double>(t))));
}

// Bihari–LaSalle, k ≥ 3: h_t ≤ a(1 − q b a^q t)^(−1/q). Nothing once the bracket is not positive.
template <Scalar S>
std::optional<S> bihari_upper(const S& a, const S& b, int k, std::uint64_t t) {
  const S q(k - 2.0);
  const S bracket = S(1.0) - q * b * math::power(a, k - 2) * S(static_cast<double>(t));
  if (!(math::approx(bracket) > 0)) return {};
  return a * math::exp(S(-math::log(bracket) / q));
}

// b' = b/(1 + q b ε^q).
template <Scalar S>
S bihari_lower_rate(const S& b, int k, const S& epsilon) {
  return b / (S(1.0) + S(k - 2.0) * b * math::power(epsilon, k - 2));
}

// h_t is at least the same expression with b' for b, while h_s ≤ ε for all s < t.
template <Scalar S>
std::optional<S> bihari_lower(const S& a, const S& b, int k, const S& epsilon, std::uint64_t t) {
  return bihari_upper(a, bihari_lower_rate(b, k, epsilon), k, t);
}

struct TimeBracket {
  double earliest;
  double latest;
};

// Holds the first t with h_t ≥ ε > a, for k ≥ 2. The margin keeps it true where rounding meets a whole number.
inline TimeBracket hitting_time_bracket(Quad a, Quad b, int k, Quad epsilon) {
  const auto ceiling = [](Quad value) {
    const double whole = std::floor(static_cast<double>(value));
    return whole < value ? whole + 1 : whole;
  };
  const auto bracket = [&](Quad low, Quad high) {
    return TimeBracket{ceiling(low - low * 0x1p-100), ceiling(high + high * 0x1p-100)};
  };
  if (k == 2) {
    const Quad t = math::log(epsilon / a) / math::log1p(b);
    return bracket(t, t);
  }
  const Quad n = (1 / math::power(a, k - 2) - 1 / math::power(epsilon, k - 2)) / (k - 2);
  return bracket(n / b, n / bihari_lower_rate(b, k, epsilon));
}

}  // namespace sgdref
