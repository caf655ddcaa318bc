// BGJ Theorem 1.3 is printed for every step with 1/α ≪ δ ≪ α^(−1/2). That is too wide. For k = 3, α = N² and
// δ = 0.1 N^(−7/4) qualify, since αδ = 0.1 N^(1/4) → ∞ and αδ² → 0. But leaving m = 1/√N takes a time αδ of order
// √N, so even the population dynamics stays at the equator. The proof (§5.1) uses αδ ≫ N^((k−2)/2), as δ = N^(−5/4)
// has.
//
// The statements on SGD are read as probability 0.9 or more. False alarms: 10⁻⁶ each.
#include "kit/claim.hpp"
#include "sgdref/theory/growth.hpp"
#include "sgdref/theory/population.hpp"

namespace sgdref::proofs::step_window {

const Claim claim(__FILE__, Evidence::counterexample, "BGJ Theorem 1.3, step size",
                  "Printed: any 1/α ≪ δ ≪ α^(−1/2) recovers. It needs αδ ≫ N^((k−2)/2)");

Case cubic(double N, double delta) { return setting(tensor(3), N, delta, N * N, 1 / std::sqrt(N)); }

bool population_recovers(const Case& c) {
  Quad m = c.start.value[0];
  for (std::uint64_t t = 0; t < c.steps; ++t) m = population_step(c.model, m, c.step_size);
  return m >= 0.9;
}

bool sgd_recovers(const Case& c) {
  return tally(last_overlaps(c, 32), [](double m) { return m >= 0.9; }).mostly();
}

// A population step adds at most 6ηm², so Bihari–LaSalle bounds m_T, in intervals and at sizes that no run reaches.
bool surely_stays_below_twice_its_start(const Case& c) {
  const Interval a(c.start.value[0]);
  const auto bound = bihari_upper(a, Interval(6) * Interval(c.step_size), 3, c.steps);
  return bound && surely_at_most(*bound, a + a);
}

RC_GTEST_PROP(step_window, TheCounterexampleStaysAtTheEquator, ()) {
  const double N = any_int(16, 200000);
  RC_ASSERT(surely_stays_below_twice_its_start(cubic(N, 0.1 * std::pow(N, -1.75))));
  RC_ASSERT(!surely_stays_below_twice_its_start(cubic(N, std::pow(N, -1.25))));
}

TEST(step_window, OnlyTheProofsWindowRecovers) {
  const double N = sized(48, 96);
  const Case printed = cubic(N, 0.1 * std::pow(N, -1.75)), corrected = cubic(N, std::pow(N, -1.25));
  reject("as printed, for the population dynamics", population_recovers(printed));
  reject("as printed, for SGD", sgd_recovers(printed));
  EXPECT_TRUE(population_recovers(corrected));
  EXPECT_TRUE(sgd_recovers(corrected));
}

}  // namespace sgdref::proofs::step_window
