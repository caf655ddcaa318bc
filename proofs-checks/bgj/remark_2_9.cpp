// BGJ Remark 2.9. For the spiked matrix, the threshold of online SGD lies between α of order log N and of order
// log²N. Gradient descent on the mean of all αN samples is expected to recover at a constant α, but from a random
// start it takes a time of order log N.
//
// Reading, at α = 4. Gradient descent ends at |m| ≥ 0.8 with probability 0.9 or more; the top eigenvector has
// m² = 1 − 1/(2α). The matrix Y + Yᵀ has its top eigenvalue at 2 + 1/α and the others up to √(2/α). So m grows at a
// rate between twice their gap and twice the top one, and the mean time to ½ grows by log N over twice such a rate.
// By the exact law, online SGD at its best step reaches ½ at N = 10¹² with that probability if α is log N or
// log²N, and not if it is 4 or ¼ log N. False alarms: about 10⁻⁶ for each comparison.
#include "kit/claim.hpp"
#include "sgdref/theory/hitting_law.hpp"

namespace sgdref::proofs::remark_2_9 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Remark 2.9",
                  "Gradient descent finds the spiked matrix at a constant α in a time of order log N; online SGD "
                  "needs α between the orders log N and log²N");

constexpr double alpha = 4, h = 0.05;

Values descent_times(double N) {
  Case c = setting(tensor(2), N, h * N, 10 / h / N);
  c.dynamics = {Dynamics::Kind::flow, static_cast<std::uint64_t>(alpha * N)};
  c.seed = c.dimension * 1000;
  Values times;
  Tally recovered;
  for (std::uint64_t run = 0; run < 512; ++run) {
    double time = 10;  // the horizon, for a run that fails
    const Matrix<double> end = simulate(c, Method::full, run, [&](std::uint64_t t, const Matrix<double>& M) {
      if (std::abs(M[0]) >= 0.5) time = std::min(time, h * static_cast<double>(t));
      return std::abs(M[0]) < 0.8;
    });
    times.push_back(time);
    recovered.add(std::abs(end[0]) >= 0.8);
  }
  expect_mostly(fmt::format("N = {}, mean time {:.2f}", N, mean(times)), recovered);
  return times;
}

TEST(remark_2_9, GradientDescent) {
  const double small = 32, large = sized(256, 512);
  const Values before = descent_times(small);
  Values growth = descent_times(large);
  for (std::size_t run = 0; run < growth.size(); ++run) growth[run] -= before[run];
  const double top = 2 + 1 / alpha, logarithm = std::log(large / small);
  const double least = logarithm / (4 * top), most = logarithm / (4 * (top - std::sqrt(2 / alpha)));
  EXPECT_TRUE(has_mean(growth, (least + most) / 2, (most - least) / 2)) << mean(growth);
  note_strength(fmt::format("finds a time {:.2f} outside {:.2f} to {:.2f}", mean_resolution(growth), least, most));
  reject("a time that does not grow with N", has_mean(growth, 0));
  reject("a time that grows like √N", has_mean(growth, mean(before) * (std::sqrt(large / small) - 1)));
}

TEST(remark_2_9, OnlineSgd) {
  const double N = 1e12, L = std::log(N);
  const HittingLaw law(tensor_learner(2).on({N, fastest_schedule(2, N).delta, 1}), 0.5);
  Values chances;
  for (const double samples : {alpha, L / 4, L, L * L}) chances.push_back(law.probability(samples * N));
  note(fmt::format("online, law at N = 10¹² and α = 4, ¼ log N, log N, log²N: {:.3f}", fmt::join(chances, ", ")));
  EXPECT_TRUE(chances[2] >= 0.9 && chances[3] >= 0.9);
  reject("online SGD recovers at that α too", !(chances[0] < 0.9));
  reject("online SGD recovers at α = ¼ log N", !(chances[1] < 0.9));
}

}  // namespace sgdref::proofs::remark_2_9
