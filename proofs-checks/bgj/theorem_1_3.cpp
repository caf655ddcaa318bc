// BGJ Theorem 1.3, strong recovery. From a uniform start on the upper half sphere m_T → 1 in probability, if
//     α ≫ 1, log²N, N^(k−2) log²N     and     αδ ≫ 1, log N, N^((k−2)/2)     for k = 1, 2, ≥ 3,
// αδ² → 0, and α is at most polynomial. The condition on αδ is the proof's: see refuted/step_window.cpp.
//
// Reading: along such a sequence, m_T ≥ 1 − 2δ (|m_T| for even k) with probability 0.9 or more. The noise holds the
// tensor model at 1 − δ/2. False alarms: 10⁻⁶ for each k and N.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_1_3 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 1.3",
                  "Above the sample threshold, m_T → 1 from a random start");

Tally recovers(int k, double N, double step_factor = 1) {
  const double L = std::log(N);
  const double alpha = k == 1 ? L * L : std::pow(N, k - 2) * L * L * L;
  const double delta = k == 1 ? std::pow(L, -1.5) : 0.5 * std::pow(N, 1 - k / 2.0) * std::pow(L, -1.75);
  return tally(last_overlaps(setting(tensor(k), N, step_factor * delta, alpha), 64),
               [&](double m) { return (k == 2 ? std::abs(m) : m) >= 1 - 2 * delta; });
}

TEST(theorem_1_3, Holds) {
  for (const int k : {1, 2, 3}) {
    const Values dimensions = k < 3 ? sized<Values>({128, 512}, {128, 4096}) : sized<Values>({32, 64}, {32, 128});
    for (const double N : dimensions) {
      const Tally found = recovers(k, N);
      EXPECT_TRUE(found.mostly()) << "k = " << k << ", N = " << N;
      note(fmt::format("k = {}, N = {}: {} of {}", k, N, found.successes, found.trials));
    }
    reject("any larger step will do", recovers(k, dimensions[0], 100).mostly());
    reject("any smaller step will do", recovers(k, dimensions[0], 0.01).mostly());
  }
}

}  // namespace sgdref::proofs::theorem_1_3
