// BGJ Theorem 3.3. For k = 1, every overlap below 1 is reached with a large enough constant α and a suitable δ, and
// is not reached with a small enough constant α.
// Reading: α and δ depend on the level alone, and the outcome has probability 0.9 or more at each N.
// False alarms: 10⁻⁶ for each comparison.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_3_3 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 3.3",
                  "For k = 1 a large constant α reaches any fixed overlap, and a small one does not");

// The flow is m = tanh 2τ and the noise holds it at 1 − δ/2, so this schedule has a margin of 2 in both.
Tally reaches(double level, double planned_level, double N, double time_factor = 1) {
  const double delta = 1 - planned_level;
  const Case c = setting(tensor(1), N, delta, time_factor * std::atanh(planned_level) / delta);
  return tally(last_overlaps(c, trials()), [=](double m) { return m >= level; });
}

// The tally of the step size that misses ½ least often.
Tally misses(double alpha, double N) {
  std::vector<Tally> found;
  for (const double delta : {0.1, 1.0, 10.0, 100.0}) {
    const Values highest = highest_overlaps(setting(tensor(1), N, delta, alpha), trials());
    found.push_back(tally(highest, [](double m) { return m < 0.5; }));
  }
  return std::ranges::min(found, {}, &Tally::successes);
}

TEST(theorem_3_3, Holds) {
  for (const double N : sized<Values>({256, 1024}, {256, 16384})) {
    for (const double level : {0.9, 0.99})
      expect_mostly(fmt::format("N = {}, reaches {}", N, level), reaches(level, level, N));
    expect_mostly(fmt::format("N = {}, α = 0.05 misses ½", N), misses(0.05, N));
    reject("one α serves every level", reaches(0.99, 0.9, N).mostly());
    reject("half the α reaches 0.9", reaches(0.9, 0.9, N, 0.5).mostly());
    reject("α = ½ misses ½ too", misses(0.5, N).mostly());
  }
}

}  // namespace sgdref::proofs::theorem_3_3
