// BGJ Remark 1.6. The mean of αN samples of N(θ, I), normalised, has the overlap √(α/(1 + α)) in the limit. So a
// constant α cannot give m → 1. The paper's footnote prints 1 − α for 1 + α.
// Reading: within 3/√N with probability 0.9 or more; by the delta method the deviation is at most 1/√N.
// False alarms: 10⁻⁶ for each α.
#include "kit/claim.hpp"

namespace sgdref::proofs::remark_1_6 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Remark 1.6",
                  "The mean of αN normal samples has overlap √(α/(1 + α))");

TEST(remark_1_6, Holds) {
  const double N = sized(512, 2048);
  for (const double alpha : {0.25, 0.5, 1.0}) {
    Case c = setting(tensor(1), N, 1, alpha);
    Values overlaps;
    for (; c.seed <= trials(); ++c.seed) {
      const Inputs inputs = drawn_inputs(c);
      Matrix<double> sum(c.dimension);
      Sample sample;
      for (std::uint64_t row = 0; row < c.steps; ++row) {
        inputs.sample(row, sample);
        sum = sum + sample.arrays[0];
      }
      overlaps.push_back(dot(sum, inputs.theta) / norm(sum));
    }
    const auto near = [&](double limit) {
      return tally(overlaps, [&](double m) { return std::abs(m - limit) <= 3 / std::sqrt(N); });
    };
    const double limit = std::sqrt(alpha / (1 + alpha));
    expect_mostly(fmt::format("α = {}, N = {}, mean {:.3f} for {:.3f}", alpha, N, mean(overlaps), limit),
                  near(limit));
    reject("α/(1 + α)", near(alpha / (1 + alpha)).mostly());
    if (alpha == 0.5) reject("√(α/(1 − α)), as in the footnote", near(std::sqrt(alpha / (1 - alpha))).mostly());
  }
}

}  // namespace sgdref::proofs::remark_1_6
