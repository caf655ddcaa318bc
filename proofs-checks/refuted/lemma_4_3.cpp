// BGJ Lemma 4.3. Let αδ² ≤ ε, L = ‖∇H‖²/N, A ≥ ‖∇Φ‖², and let L̂ be any level. Over a whole run, the sums
//
//     (4.15)   δ³ Σ (A/N² + L/N)(|∇Φ·θ| + |∇H·θ|)/N     and     (4.16)   δ² Σ (A/N² + L 1{L ≥ L̂}/N)|m|
//
// are to exceed γ/(10√N) with probabilities of at most Cε/(γN^(3/2)) and Cε√N/(γL̂^(1+ι/2)). Here ι = 1.
//
// The first bound is false: its proof counts α steps where there are αN. The sum is close to a multiple of εδ/N,
// and Markov's inequality gives Cεδ/(γ√N).
//
// Reading: C is the constant that Markov's inequality gives, and γ makes the bound 0.1. So in full runs a sum stays
// below γ/(10√N) with probability 0.9 or more. False alarms: 10⁻⁶ for each comparison.
#include <numbers>

#include "bgj/section_4.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::lemma_4_3 {

const Claim claim(
    __FILE__, Evidence::counterexample, "BGJ Lemma 4.3",
    "Printed: the terms of third order pass γ/(10√N) with a probability of order N^(−3/2). The order is "
    "δ/√N. The bound on long gradients holds");

// Both models have φ' = −2.
constexpr double A = 4;

Values sums(const Case& c, const std::function<double(double, const StepTerms&)>& term) {
  const Slopes slopes(c.model);
  Values result(trials());
  for (std::uint64_t run = 0; run < result.size(); ++run) {
    visit_steps(c, run, [&](const RawStep& step) {
      result[run] += term(step.m, terms_of(step, c, slopes));
      return true;
    });
  }
  return result;
}

// `bound` is the bound on the probability at γ = 1.
Tally stay_small(const Values& found, double N, double bound) {
  const double gamma = bound / 0.1;
  return tally(found, [&](double sum) { return sum <= gamma / (10 * std::sqrt(N)); });
}

// The spiked vector has A/N + L = 4(1 + χ²_{N−1})/N, and |∇Φ·θ| + |∇H·θ| has a root mean square of at most 4. So
// the product of the two has a mean below 17.
TEST(lemma_4_3, ThirdOrder) {
  const double delta = 0.5, alpha = 2, epsilon = alpha * delta * delta, C = 10 * 17;
  for (const double N : {64.0, 1024.0}) {
    const Values found = sums(setting(tensor(1), N, delta, alpha), [&](double, const StepTerms& t) {
      return std::pow(delta, 3) * (A / (N * N) + t.L / N) * (std::abs(t.drift) + std::abs(t.error)) / N;
    });
    expect_mostly(fmt::format("(4.15), N = {}, mean sum {:.1f}εδ/N", N, mean(found) * N / (epsilon * delta)),
                  stay_small(found, N, C * epsilon * delta / std::sqrt(N)));
    reject("(4.15) as printed", stay_small(found, N, C * epsilon / std::pow(N, 1.5)).mostly());
    if (N > 64) reject("(4.15) with δ/N", stay_small(found, N, C * epsilon * delta / N).mostly());
  }
}

// For large N, regression has L = 4vZ², with Z normal and v = 2 − 2m + σ² ≤ 20. That gives L̄ = sup E L^(5/2). Half
// of the level is left to the term in A.
TEST(lemma_4_3, LongGradients) {
  const double N = 64, delta = 0.01, alpha = 16, epsilon = alpha * delta * delta, L_hat = 256;
  const double C = 20 * std::pow(80, 2.5) * 8 * std::sqrt(2 / std::numbers::pi);
  const Case c = setting(model_of(R"("linear-regression", "noise": 4)"), N, delta, alpha, 0.9);
  const Values found = sums(c, [&](double m, const StepTerms& t) {
    return delta * delta * (A / (N * N) + (t.L >= L_hat ? t.L / N : 0)) * std::abs(m);
  });
  const auto with = [&](double exponent) {
    return stay_small(found, N, C * epsilon * std::sqrt(N) / std::pow(L_hat, exponent));
  };
  expect_mostly(fmt::format("(4.16), N = {}, L̂ = {}, mean sum {:.1f}ε", N, L_hat, mean(found) / epsilon),
                with(1.5));
  reject("(4.16) with L̂^(2+ι/2)", with(2.5).mostly());
}

}  // namespace sgdref::proofs::lemma_4_3
