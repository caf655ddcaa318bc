// BGJ Proposition 4.4. The terms of second order leave half of the drift. Let L = ‖∇H‖²/N, let L̄ be as in (4.2),
// and let w_s = δa_k|m_s|^(k−1)/N. The sums run over s < t.
//
//     k = 1:   Σ (w_s/4)(1 − L/(K L̄)) ≥ Σ w_s/8                              at each t, with probability 1 − 2/K;
//     k ≥ 2:   Σ (w_s/4)(1 − L 1{L < L̂}/(K L̄ log N)) ≥ Σ w_s/8 − γ/(10√N)    for all t, with a probability → 1.
//
// Here ι = 1 and L̂ = N^(1/2−ι/4) = N^(1/4). The mixture has L̄ = 1, and is tested as printed. In the other models L̄
// is far above a typical L, and L̂ is below it, so that the printed form could not fail at these N. They take
// sup E L for L̄, and L̂ = ∞. Each of those changes makes the statement stronger.
//
// Reading, in full runs. For k = 1, K = 6. For k ≥ 2, K = ½, m_0 = γ/√N with γ = 2, and the probability is 0.9 or
// more. False alarms: 10⁻⁶ for each comparison.
#include "bgj/section_4.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::proposition_4_4 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Proposition 4.4",
                  "Throughout the search, the terms of second order leave δa_k m^(k−1)/8N of the drift");

TEST(proposition_4_4, ExponentOne) {
  // E L ≤ 4(2 − 2m + σ²).
  const double K = 6, L_bar = 4 * (4 + 100);
  Case c = setting(model_of(R"("linear-regression", "noise": 10)"), 32, 0.001, 1);
  const Slopes slopes(c.model);
  for (const int t : {1, 4}) {
    c.steps = t;
    Tally found;
    for (std::uint64_t run = 0; run < sized(8000U, 20000U); ++run) {
      double surplus = 0;
      visit_steps(c, run, [&](const RawStep& step) {
        surplus += (1 - terms_of(step, c, slopes).L / (K * L_bar)) / 4 - 1.0 / 8;
        return true;
      });
      found.add(surplus >= 0);
    }
    EXPECT_TRUE(found.at_least(1 - 2 / K)) << t;
    note(fmt::format("k = 1, t = {}: {} of {}, for a bound of ⅔", t, found.successes, found.trials));
    if (t > 1) continue;
    note_strength(fmt::format("k = 1: finds 0.64 for ⅔ with power {:.3f}", found.power(1 - 2 / K, 0.64)));
    reject("1 − 2/K² for k = 1", found.at_least(1 - 2 / (K * K)));
  }
}

struct Versions {
  Tally printed, whole_drift, no_logarithm;
};

Versions keep_their_drift(const Learner& learner, double N, double L_bar, double L_hat) {
  const double K = 0.5, m0 = 2 / std::sqrt(N), delta = 0.1 * std::pow(m0, learner.k - 2);
  Case c = learner.on({N, delta, 2 / delta, m0});
  c.shortcut = !learner.model.tensors.empty();
  const Slopes slopes(c.model);
  Versions result;
  for (std::uint64_t run = 0; run < trials(); ++run) {
    double drift = 0, taken = 0;  // Σ w and Σ w L 1{L < L̂}/(K L̄)
    std::array held{true, true, true};
    const auto holds = [&](double share, double logarithm) {
      return (drift - taken / logarithm) / 4 >= share * drift - m0 / 10;
    };
    visit_steps(c, run, [&, log_N = std::log(N)](const RawStep& step) {
      const double w = c.step_size * learner.a * math::power(std::abs(step.m), learner.k - 1);
      const double L = terms_of(step, c, slopes).L;
      drift += w;
      if (L < L_hat) taken += w * L / (K * L_bar);
      held = {held[0] && holds(1.0 / 8, log_N), held[1] && holds(1.0 / 4, log_N), held[2] && holds(1.0 / 8, 1)};
      return true;
    });
    result.printed.add(held[0]);
    result.whole_drift.add(held[1]);
    result.no_logarithm.add(held[2]);
  }
  return result;
}

TEST(proposition_4_4, HigherExponents) {
  const double N = sized(64, 128);
  const auto check = [&](const Learner& learner, double L_bar, double L_hat) {
    const Versions found = keep_their_drift(learner, N, L_bar, L_hat);
    expect_mostly(fmt::format("{}, N = {}", learner.name, N), found.printed);
    reject("¼ in place of ⅛", found.whole_drift.mostly());
    reject("no factor log N", found.no_logarithm.mostly());
  };
  // At equal weights a = E sech²Z and V = E tanh²Z = 1 − a.
  const Model mixture = model_of(R"("mixture", "weight": 0.5)");
  const double a = -population_loss(mixture, 0.0, 2);
  check({"mixture", mixture, 2, a, 1 - a}, 1, std::pow(N, 0.25));
  for (const Learner& learner : {single_index_learner(2), tensor_learner(3)}) check(learner, learner.V, INFINITY);
}

}  // namespace sgdref::proofs::proposition_4_4
