// BGP, p ≥ 3. Online SGD finds every spike from N^(p−2) samples with a step of N^(−(p−1)/2), both up to a
// logarithm. Greedy selection needs that logarithm to keep the noise low. Recovery does without it.
//
// Reading, for λ = (1.5, 1) from a positive start, with single samples and η = 2N^(−(p−1)/2). At each N both spikes
// reach 0.8 within 4N^(p−2) samples with probability 0.9 or more. The slope of the median number against N is
// p − 2, with an allowance of 0.1 for the descent, which takes of order N^((p−2)/2) samples. At the middle N, a
// step 8 times smaller is slower, and so is one 64 times larger.
//
// False alarms: 10⁻⁶ for each count, and about 10⁻³ for each slope, which is allowed 3.3 bootstrap standard errors.
#include "bgp/race.hpp"
#include "kit/claim.hpp"
#include "sgdref/experiments/statistics.hpp"

namespace sgdref::proofs::tensor_samples {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p ≥ 3, samples",
                  "SGD finds every spike from of order N^(p−2) samples");

Case search(int p, double N, double step_factor = 1) {
  Case c = setting(spikes(p, {1.5, 1}), N, step_factor * 2 * std::pow(N, (3 - p) / 2.0), 4 * std::pow(N, p - 3));
  c.seed = c.dimension * 1000;
  return c;
}

Values samples_needed(const Case& c, std::size_t runs) {
  Values needed(runs, INFINITY);
  for (std::uint64_t run = 0; run < runs; ++run) {
    simulate(c, Method::chain, run, [&](std::uint64_t t, const Matrix<double>& M) {
      if (t % 8 == 0 && least_overlap(c.model.tensors[0], M) >= 0.8) needed[run] = static_cast<double>(t);
      return std::isinf(needed[run]);
    });
  }
  return needed;
}

void check(int p, const Values& dimensions) {
  std::vector<Values> needed;
  for (const double N : dimensions) {
    needed.push_back(samples_needed(search(p, N), trials()));
    expect_mostly(
        fmt::format("p = {}, N = {}, median {:.2f} N^(p−2)", p, N, median(needed.back()) / std::pow(N, p - 2)),
        tally(needed.back(), [](double samples) { return std::isfinite(samples); }));
  }
  const Range slope = log_log_slope(dimensions, needed);
  const double error = (slope.high - slope.low) / (2 * 1.96);
  const auto is = [&](double expected) { return std::abs(slope.value - expected) <= 0.1 + 3.3 * error; };
  EXPECT_TRUE(std::isfinite(error) && is(p - 2)) << "p = " << p;
  note(fmt::format("p = {}: slope {:.2f} ({:.2f} to {:.2f})", p, slope.value, slope.low, slope.high));
  note_strength(fmt::format("p = {}: finds a slope off by {:.2f}", p, 0.1 + (3.3 + 2.33) * error));
  reject("N^(p−1) samples", is(p - 1));
  reject("N^((p−2)/2) samples", is((p - 2) / 2.0));

  const std::size_t middle = dimensions.size() / 2;
  for (const double factor : {0.125, 64.0}) {
    Case other = search(p, dimensions[middle], factor);
    other.steps = static_cast<std::uint64_t>(median(needed[middle]));
    // If it were as fast, half of its runs would be done by then.
    const Tally done = tally(samples_needed(other, 48), [](double samples) { return std::isfinite(samples); });
    reject("a much smaller or larger step is as fast", done.at_least(0.5));
  }
}

TEST(tensor_samples, Holds) {
  check(3, sized<Values>({256, 4096, 16384}, {512, 8192, 65536}));
  if (long_set) check(4, {64, 192, 640});
}

}  // namespace sgdref::proofs::tensor_samples
