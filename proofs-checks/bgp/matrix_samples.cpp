// BGP, p = 2 with separated λ. The exponents of this theorem are garbled in our copy of the talk. A public summary
// of the paper gives T ≫ N^ξ log²N samples, with ξ = (1 − λ_r²/λ_1²)/2. The search takes a time τ = η√N T of order
// log N, so we pair that with η = N^(−ξ−1/2)/log N, times a constant.
//
// That number is enough, and far from necessary. With η√N fixed, m_rr grows like exp(2λ_r²τ) from 1/√N, so the
// samples grow only like log N/(4λ_r² η√N).
//
// Reading, for λ = (2, 1) from a positive start, with probability 0.9 or more. Every |m_ii| reaches 0.9 within
// 10 N^ξ log²N samples. At η√N = 0.01 and N = 10⁶ or 10¹², the number that it takes is between 0.75 and 2 times
// log N/(4λ_r² η√N). False alarms: 10⁻⁶ for each comparison.
#include "bgp/race.hpp"
#include "kit/claim.hpp"
#include "sgdref/experiments/statistics.hpp"

namespace sgdref::proofs::matrix_samples {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p = 2, samples ‡",
                  "Our copy garbles the exponents. Tested in its place: N^ξ log²N samples are enough, ξ = (1 − "
                  "λ_r²/λ_1²)/2, and of order log N are too");

constexpr double xi = 0.375;

// At the step h in τ, and for no longer than τ = 2 log N.
Values samples_needed(double N, double h) {
  const Case c = spike_setting(spikes(2, {2, 1}), N, h, 2 * std::log(N));
  Values needed(trials(), INFINITY);
  for (std::uint64_t run = 0; run < needed.size(); ++run) {
    simulate(c, Method::chain, run, [&](std::uint64_t t, const Matrix<double>& M) {
      if (std::min(std::abs(M(0, 0)), std::abs(M(1, 1))) >= 0.9) needed[run] = static_cast<double>(t);
      return std::isinf(needed[run]);
    });
  }
  return needed;
}

Tally between(const Values& needed, double least, double most) {
  return tally(needed, [=](double samples) { return least <= samples && samples <= most; });
}

TEST(matrix_samples, ThePublishedNumberIsEnough) {
  for (const double N : sized<Values>({1e2, 1e3}, {1e2, 1e3, 1e5})) {
    const double L = std::log(N), samples = 10 * std::pow(N, xi) * L * L;
    const Values needed = samples_needed(N, 2 * L / samples);
    expect_mostly(fmt::format("N = {}, within {:.0f} samples", power_of_ten(N), samples),
                  between(needed, 0, samples));
    reject("a sixteenth of the time at that step", between(needed, 0, samples / 16).mostly());
  }
}

TEST(matrix_samples, ALogarithmIsEnough) {
  const double h = 0.01;
  const auto predicted = [&](double N) { return std::log(N) / (4 * h); };
  const Values small = samples_needed(1e6, h), large = samples_needed(1e12, h);
  for (const auto& [N, needed] : {std::pair{1e6, small}, {1e12, large}}) {
    expect_mostly(fmt::format("N = {}, η√N = 0.01, median {:.0f} samples", power_of_ten(N), median(needed)),
                  between(needed, 0.75 * predicted(N), 2 * predicted(N)));
  }
  reject("the samples do not grow with N", between(large, 0.75 * predicted(1e6), 2 * predicted(1e6)).mostly());
  reject("the samples must grow like N^ξ",
         between(large, 0.75 * predicted(1e6) * std::pow(1e6, xi), INFINITY).mostly());
}

}  // namespace sgdref::proofs::matrix_samples
