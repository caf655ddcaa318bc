// BGJ Proposition 4.1. Let m_0 ≥ γ/√N, let δ be at most the δ̄ of (4.3), and let t̄ = Nγ²/(Dδ)². For a large D, with
// high probability and for all t ≤ t̄ until m falls to γ/(2√N) or reaches a fixed level,
//
//     (4.5), (4.6)   m_t ≥ m_0/2 + (δa_k/8N) Σ_{s<t} m_s^(k−1).
//
// The paper sets a_k = ck, where Definition 1.2 lets c be as large as −φ^(k)(0). But −φ'(m) ≈ a m^(k−1) has
// a = −φ^(k)(0)/(k − 1)!, so a_k = k! a. At k = 4 the right side then has three times the true drift, and the
// statement is false. It holds with a_k = a.
//
// Reading: on the spiked tensor, with γ = 3, K = 1, ι = 1, D = 20 and δ = δ̄, a run reaches ½ by t̄ and obeys the
// inequality on its way, with probability 0.9 or more. False alarms: 10⁻⁶ for each k.
#include "kit/claim.hpp"

namespace sgdref::proofs::proposition_4_1 {

const Claim claim(
    __FILE__, Evidence::counterexample, "BGJ Proposition 4.1",
    "Printed: during the search m_t ≥ m_0/2 + (δa_k/8N) Σ m_s^(k−1), with a_k up to −kφ^(k)(0). It needs "
    "a_k = −φ^(k)(0)/(k − 1)!");

constexpr double gamma = 3, D = 20;

// (4.3), with the L̄ of (4.2). The tensor has ‖∇H‖² = 4k χ²_{N−1}.
double largest_delta(int k, double N, double a_k) {
  const double L_bar = std::pow(8 * k / N, 2.5) * std::exp(std::lgamma(N / 2 + 2) - std::lgamma((N - 1) / 2));
  return k == 1 ? a_k / (4 * L_bar) : a_k * std::pow(gamma / std::sqrt(N), k - 2) / (L_bar * std::log(N));
}

Tally obeys(int k, double N, double a_k, std::size_t count, double share = 1.0 / 8) {
  const double m0 = gamma / std::sqrt(N), delta = largest_delta(k, N, a_k);
  const Case c = setting(tensor(k), N, delta, std::pow(gamma / (D * delta), 2), m0);
  Values bounds(count, m0 / 2);
  Tally result{0, static_cast<int>(count)};
  follow_while(c, count, [&](std::size_t run, std::uint64_t, double m) {
    if (!(m >= bounds[run])) return false;
    bounds[run] += share * c.step_size * a_k * math::power(m, k - 1);
    if (m >= 0.5) ++result.successes;
    return m < 0.5;
  });
  return result;
}

TEST(proposition_4_1, TheCorrectedFormHolds) {
  const double N = sized(512, 1024);
  for (const int k : {1, 2, 3}) {
    expect_mostly(fmt::format("k = {}, N = {}", k, N), obeys(k, N, 2 * k, trials(64)));
    reject("5/4 of the drift in place of ⅛", obeys(k, 256, 2 * k, 16, 1.25).mostly());
  }
}

TEST(proposition_4_1, OnlyTheCorrectedFormHoldsAtExponentFour) {
  const double N = 100;
  expect_mostly(fmt::format("k = 4, N = {}", N), obeys(4, N, 8, trials()));
  const double a_k = -4 * population_loss(tensor(4), 0.0, 4);
  // The printed a_k also lengthens δ̄. That alone does no harm.
  EXPECT_TRUE(supports(obeys(4, N, a_k, trials(), 1 / a_k)));
  const Tally printed = obeys(4, N, a_k, trials());
  note(fmt::format("the same as printed: {}", printed.successes));
  reject("as printed, at k = 4", printed.mostly());
}

}  // namespace sgdref::proofs::proposition_4_1
