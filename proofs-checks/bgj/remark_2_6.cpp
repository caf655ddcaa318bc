// BGJ Remark 2.6. For M = αN normal samples, the least-squares risk R(x) = ‖Y − Ax‖² has a smoothness and a
// Lipschitz constant of order M on the unit ball. R/M is bounded there. Its Gibbs measure is then a bounded tilt of
// the uniform one, and gives any cap around θ an exponentially small mass. The remark gives orders and no
// constants.
//
// Reading, at α = 2 and with probability 0.9 or more: R's Hessian 2AᵀA has a norm within 20% of 2N(1 + √α)², the
// edge of Marchenko and Pastur's law. With r = 2‖A‖ + ‖ε‖, the Lipschitz constant lies between 2‖AᵀY‖ and 2‖A‖r,
// whose limits are 2.8M and 15.1M, and both are within 1.5M to 18M. And R/M ≤ r²/M is below 25, where the limit of
// that bound is 19.5. False alarms: 10⁻⁶ for each comparison.
#include "kit/claim.hpp"

namespace sgdref::proofs::remark_2_6 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Remark 2.6",
                  "The least-squares risk of M samples has a smoothness and a Lipschitz constant of order M, and "
                  "is bounded once it is divided by M");

constexpr double alpha = 2;

struct Risk {
  double smoothness, bound;
  double least_slope, most_slope;  // they enclose the Lipschitz constant
};

Risk drawn_risk(double N, std::uint64_t run) {
  Case c = setting(model_of(R"("linear-regression", "noise": 1)"), N, 1, alpha);
  c.seed += run;
  const Inputs inputs = drawn_inputs(c);
  Matrix<double> features(c.dimension, c.steps), labels(c.steps), errors(c.steps);
  Sample sample;
  for (std::uint64_t row = 0; row < c.steps; ++row) {
    inputs.sample(row, sample);
    std::ranges::copy(sample.arrays[0], features.column(row));
    labels[row] = sample.label;
    errors[row] = sample.label - dot(sample.arrays[0], inputs.theta);
  }
  // ‖A‖² by the power method. From a random start, 200 steps leave an error of about log N/400 at most.
  Matrix<double> v = inputs.start;
  double square = 0;
  for (int step = 0; step < 200; ++step) {
    v = features * inner(features, v);
    square = norm(v);
    v = (1 / square) * v;
  }
  const double r = 2 * std::sqrt(square) + norm(errors);
  return {2 * square, r * r / (alpha * N), 2 * norm(features * labels), 2 * std::sqrt(square) * r};
}

TEST(remark_2_6, Holds) {
  const double first = 64;
  for (const double N : {first, sized(192.0, 384.0)}) {
    Values smoothness, bounds;
    std::vector<Risk> risks;
    for (std::uint64_t run = 0; run < trials(); ++run) {
      const Risk risk = drawn_risk(N, run);
      smoothness.push_back(risk.smoothness / (2 * std::pow(1 + std::sqrt(alpha), 2)));
      bounds.push_back(risk.bound);
      risks.push_back(risk);
    }
    const auto near = [&](double size) {
      return tally(smoothness, [=](double s) { return std::abs(s / size - 1) <= 0.2; });
    };
    expect_mostly(fmt::format("N = {}, smoothness {:.2f} of the edge", N, mean(smoothness) / N), near(N));
    expect_mostly(fmt::format("N = {}, bounded", N), tally(bounds, [](double bound) { return bound < 25; }));
    const auto lipschitz = [&](double M) {
      Tally result;
      for (const Risk& risk : risks) result.add(1.5 * M <= risk.least_slope && risk.most_slope <= 18 * M);
      return result;
    };
    expect_mostly(fmt::format("N = {}, Lipschitz", N), lipschitz(alpha * N));
    reject("the smoothness 2M of the population risk",
           near(alpha * N / std::pow(1 + std::sqrt(alpha), 2)).mostly());
    if (N == first) continue;
    reject("a smoothness that grows like √M", near(std::sqrt(first * N)).mostly());
    reject("a Lipschitz constant that grows like √M", lipschitz(alpha * std::sqrt(first * N)).mostly());
  }
}

}  // namespace sgdref::proofs::remark_2_6
