// BGJ Theorem 1.4, no recovery. If α ≪ α_c, which is 1, log N, N^(k−2) for k = 1, 2, ≥ 3, and δ = O(1) for k ≤ 2 or
// O(α^(−1/2)) for k ≥ 3, then sup_t |m_t| → 0 in probability.
// Reading: sup_t |m_t| ≤ N^(−1/4) with probability 0.9 or more. False alarms: 10⁻⁶ for each k and N.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_1_4 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 1.4",
                  "Below the sample threshold, m_t stays near 0");

// A model of exponent k, on the schedule that is too short for the exponent `schedule`.
Tally stays_lost(int k, int schedule, double N) {
  const double alpha = std::array{1 / std::sqrt(N), std::sqrt(std::log(N)) / 4, std::cbrt(N)}.at(schedule - 1);
  const double delta = std::array{1.0, 0.5, 1 / std::sqrt(alpha)}.at(schedule - 1);
  return tally(highest_overlaps(setting(tensor(k), N, delta, alpha), 64),
               [&](double m) { return m <= std::pow(N, -0.25); });
}

TEST(theorem_1_4, Holds) {
  for (const int k : {1, 2, 3}) {
    for (const double N : sized<Values>({4096}, {4096, 65536})) {
      const Tally found = stays_lost(k, k, N);
      EXPECT_TRUE(found.mostly()) << "k = " << k << ", N = " << N;
      note(fmt::format("k = {}, N = {}: {} of {}", k, N, found.successes, found.trials));
    }
  }
}

TEST(theorem_1_4, WrongVersions) {
  reject("k = 1 has the threshold of k = 2", stays_lost(1, 2, 4096).mostly());
  reject("k = 2 has the threshold of k = 3", stays_lost(2, 3, 4096).mostly());
}

}  // namespace sgdref::proofs::theorem_1_4
