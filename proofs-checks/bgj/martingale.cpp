// BGJ §4.4. Along a run, M_t = η Σ ∇H·θ is a martingale. So Doob's inequality gives
// P(max_{t≤T} |M_t| ≥ ρ) ≤ Tη²C/ρ², where C bounds E(∇H·θ)². The runs are full simulations.
// This also ties each model's φ to its samples, since H = L − φ. False alarms: 10⁻⁶ for each comparison.
#include "bgj/section_4.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::martingale {

const Claim claim(__FILE__, Evidence::statistical, "BGJ §4.4, Lemma 4.5",
                  "The directional error is a martingale, and obeys Doob's bound");

// Each step's ∇H·θ, where φ is taken `weight` times.
Values increments(const Case& c, std::uint64_t run, const Slopes& slopes, double weight = 1) {
  Values result;
  visit_steps(c, run, [&](const RawStep& step) {
    result.push_back(-step.along_theta / c.step_size - weight * slopes(step.m) * (1 - step.m * step.m));
    return true;
  });
  return result;
}

struct Finding {
  bool is_martingale;
  double resolution;  // as a share of the drift at the start
};

// An increment has mean 0, also when multiplied by a function of the past: here the sign of M.
Finding examine(const Model& model, const Slopes& slopes, double weight) {
  const Case c = setting(model, 4, 0.002, 8, 0.6);
  Values sums, bets;
  for (std::uint64_t run = 0; run < sized(1000U, 4000U); ++run) {
    double M = 0, bet = 0;
    for (const double step : increments(c, run, slopes, weight)) {
      bet += M < 0 ? -step : step;
      M += step;
    }
    sums.push_back(M);
    bets.push_back(bet);
  }
  const double drift = -slopes(0.6) * (1 - 0.6 * 0.6) * static_cast<double>(c.steps);
  return {has_mean(sums, 0) && has_mean(bets, 0), mean_resolution(sums) / drift};
}

TEST(martingale, IncrementsHaveMeanZero) {
  double resolution = 0;
  for (const auto& [name, model] : every_model()) {
    const Slopes slopes(model);
    const Finding found = examine(model, slopes, 1);
    EXPECT_TRUE(found.is_martingale) << name;
    resolution = std::max(resolution, found.resolution);
    reject("H = L − 2φ", examine(model, slopes, 2).is_martingale);
  }
  note_strength(fmt::format("finds a bias of {:.0f}% of the drift", std::ceil(100 * resolution)));
}

TEST(martingale, Doob) {
  // For the spiked matrix E(∇H·θ)² = 8(1 − m²), so C = 8.
  const Case c = setting(tensor(2), 8, 0.01, 8, 0.1);
  const Slopes slopes(c.model);
  const double rho = 2 * std::sqrt(8.0 * static_cast<double>(c.steps));  // in units of η; the bound is then ¼
  Tally inside;
  for (std::uint64_t run = 0; run < sized(2000U, 20000U); ++run) {
    double M = 0, highest = 0;
    for (const double step : increments(c, run, slopes)) highest = std::max(std::abs(M += step), highest);
    inside.add(highest < rho);
  }
  EXPECT_TRUE(inside.at_least(1 - 1.0 / 4));
  note_strength(fmt::format("finds 0.28 for Doob's ¼ with power {:.3f}", inside.power(0.75, 0.72)));
  reject("Doob's bound with C/N for C", inside.at_least(1 - 1.0 / 32));
  note(fmt::format("{} of {} runs pass a level whose bound is ¼", inside.trials - inside.successes, inside.trials));
}

}  // namespace sgdref::proofs::martingale
