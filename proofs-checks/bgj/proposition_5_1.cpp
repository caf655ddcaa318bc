// BGJ Proposition 5.1. From any start m_0 ≥ γ/√N, the overlap reaches a fixed level ρ by t̄ = Nγ²/(Dδ)², with a
// probability that tends to 1. The proof (§5.1) gives the earlier time t* = ⌈8Nn/(δa_k)⌉, where
//
//     n = ρ for k = 1,     log(2/m_0) + log ρ for k = 2,     (2/m_0)^q/q for k ≥ 3, with q = k − 2.
//
// The last is what (4.6) and (5.2) give. The paper prints at most (N/γ)^(q/2)/q there, which is too short for a
// small γ. We take a_k from −φ'(m) ≈ a_k m^(k−1): see refuted/proposition_4_1.cpp.
//
// Reading: for γ = ½ and 2, a run reaches ρ = ½ by t* with probability 0.9 or more. So that the noise stays below
// the start, δ is N m_0^k/(2 log N) for k ≥ 2, and 1/(2 log N) for k = 1. The ledger has the D at which t̄ = t*.
// False alarms: 10⁻⁶ for each model and γ.
#include "kit/claim.hpp"
#include "sgdref/theory/growth.hpp"

namespace sgdref::proofs::proposition_5_1 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Proposition 5.1",
                  "From any start γ/√N, m reaches ½ by the time t* of the proof, and so by t̄");

// The n of a sequence that starts from h, where the proof has h = m_0/2.
double length(int k, double h) { return k == 1 ? 0.5 : k == 2 ? std::log(0.5 / h) : std::pow(h, 2 - k) / (k - 2); }

TEST(proposition_5_1, Holds) {
  for (const Learner& learner : {single_index_learner(1), single_index_learner(2), tensor_learner(3)}) {
    const int k = learner.k;
    const double N = k < 3 ? sized(256, 4096) : sized(64, 256);
    for (const double gamma : {0.5, 2.0}) {
      const double m0 = gamma / std::sqrt(N);
      const double delta = (k == 1 ? 1 : N * std::pow(m0, k)) / (2 * std::log(N));
      Case c = learner.on({N, delta, 1, m0});
      const double rate = c.step_size * learner.a, t_star = std::ceil(8 * length(k, m0 / 2) / rate);
      c.steps = static_cast<std::uint64_t>(t_star);
      const Values times = first_times(c, trials(), 0.5);
      const double D = m0 / (c.step_size * std::sqrt(t_star));
      expect_mostly(fmt::format("{}, N = {}, γ = {}, D = {:.1f}", learner.name, N, gamma, D),
                    tally(times, [](double time) { return std::isfinite(time); }));
      const double too_soon = (length(k, m0) - (k == 1 ? m0 : length(k, 0.5))) / (1.5 * rate);
      reject("the time of 3/2 of the drift", tally(times, [&](double time) { return time <= too_soon; }).mostly());
    }
  }
}

// A population step of the cubic tensor adds at most 6ηm², so Bihari–LaSalle bounds the overlap at t*.
TEST(proposition_5_1, ThePrintedTimeIsTooShort) {
  const double N = 1e6, gamma = 1.0 / 256, m0 = gamma / std::sqrt(N), rate = 1e-9;
  const auto may_arrive = [&](double n) {
    const auto t_star = static_cast<std::uint64_t>(std::ceil(8 * n / rate));
    const auto bound = bihari_upper(Interval(m0), Interval(rate), 3, t_star);
    return !bound || !surely_at_most(*bound, Interval(2.01 * m0));
  };
  EXPECT_TRUE(may_arrive(length(3, m0 / 2)));
  reject("t* as printed, for the population dynamics at k = 3, γ = 1/256", may_arrive(std::sqrt(N / gamma)));
}

}  // namespace sgdref::proofs::proposition_5_1
