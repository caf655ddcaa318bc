// BGJ Theorem 3.3. For k = 1, every overlap below 1 is reached with a large enough constant α and a suitable δ, and
// is not reached with a small enough constant α.
// Reading: α and δ depend on the level alone, and the outcome has probability 0.9 or more at each N.
// False alarms: 10⁻⁶ for each comparison.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_3_3 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 3.3",
                  "For k = 1 a large constant α reaches any fixed overlap, and a small one does not");

// The flow is m = tanh 2τ and the noise holds it at 1 − δ/2, so this schedule has a margin of 2 in both.
bool reaches(double level, double planned_level, double N) {
  const double delta = 1 - planned_level;
  const Case c = setting(tensor(1), N, delta, std::atanh(planned_level) / delta);
  return tally(last_overlaps(c, 32), [=](double m) { return m >= level; }).mostly();
}

bool misses_at_every_step_size(double alpha, double N) {
  const Values deltas{0.1, 1, 10, 100};
  return std::all_of(deltas.begin(), deltas.end(), [&](double delta) {
    return tally(highest_overlaps(setting(tensor(1), N, delta, alpha), 32), [](double m) { return m < 0.5; })
        .mostly();
  });
}

TEST(theorem_3_3, Holds) {
  for (const double N : sized<Values>({256, 1024}, {256, 16384})) {
    EXPECT_TRUE(reaches(0.9, 0.9, N) && reaches(0.99, 0.99, N)) << N;
    EXPECT_TRUE(misses_at_every_step_size(0.05, N)) << N;
    reject("one α serves every level", reaches(0.99, 0.9, N));
    reject("no constant α reaches ½", misses_at_every_step_size(2, N));
  }
}

}  // namespace sgdref::proofs::theorem_3_3
