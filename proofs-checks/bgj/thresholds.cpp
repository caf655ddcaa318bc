// BGJ Theorems 1.3 and 1.4 together: the time to m = ½ grows like N for k = 1, N log N for k = 2, and N^(k−1)
// above. At finite N the log-log slope of the median time is a little above its limit, so it is held against two
// sources: slopes measured apart from this project, and the flow with shrinkage, integrated here.
//
// False alarms: about 10⁻³ for each slope, which is allowed 3.3 bootstrap standard errors.
#include "kit/claim.hpp"
#include "sgdref/experiments/statistics.hpp"

namespace sgdref::proofs::thresholds {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorems 1.3, 1.4",
                  "From m = 3/√N the time to ½ grows like N, N log N, N², N³ for k = 1, 2, 3, 4");

Range measure(int k, const Values& N, std::size_t runs, double expected, const char* source) {
  const Range slope = log_log_slope(N, threshold_times(k, N, runs));
  note(fmt::format("k = {}, N = {} to {}: {:.3f} ({:.3f} to {:.3f}); {} {:.3f}", k, N.front(), N.back(),
                   slope.value, slope.low, slope.high, source, expected));
  return slope;
}

double standard_error_of(const Range& slope) { return (slope.high - slope.low) / (2 * 1.96); }

// The error of the slope that `agrees` finds 99 times in 100.
double resolution(const Range& slope, double spread, double allowance) {
  return (3.3 + 2.33) * spread * standard_error_of(slope) + allowance;
}

bool agrees(const Range& slope, double expected, double spread, double allowance) {
  const double error = standard_error_of(slope);
  return std::isfinite(error) && std::abs(slope.value - expected) <= 3.3 * spread * error + allowance;
}

TEST(thresholds, AgreeWithSlopesMeasuredApart) {
  const Values wide{256, 512, 1024, 2048, 4096, 8192, 16384};
  const int runs = sized(32, 128);
  // The outside figures are from medians of 15 runs, so they bring an error of their own, and have two decimals.
  const double spread = std::sqrt(1 + runs / 15.0);
  Values resolutions;
  for (const auto& [k, N, expected] : {std::tuple{1, wide, 1.09},
                                       {2, wide, 1.26},
                                       {3, {256, 512, 1024, 2048}, 2.10},
                                       {4, {128, 256, 512}, 3.10}}) {
    const Range slope = measure(k, N, runs, expected, "measured apart");
    EXPECT_TRUE(agrees(slope, expected, spread, 0.005)) << "k = " << k;
    reject("a slope of k for k ≥ 2, and of 2 for k = 1", agrees(slope, std::max(k, 2), spread, 0.005));
    resolutions.push_back(resolution(slope, spread, 0.005));
  }
  note_strength(
      fmt::format("against those measured apart, finds slopes off by {:.2f}", fmt::join(resolutions, ", ")));
}

// ∫ dm / (η(2k m^(k−1)(1 − m²) − 2kδm)), by the midpoint rule in log m.
double flow_steps(int k, double N) {
  const Case c = threshold_setting(k, N);
  const double h = std::log(0.5 / c.start.value[0]) / 1000;
  double tau = 0;
  for (int i = 0; i < 1000; ++i) {
    const double m = c.start.value[0] * std::exp((i + 0.5) * h);
    tau += h / (2 * k * (std::pow(m, k - 2) * (1 - m * m) - c.step_size * N));
  }
  return tau / c.step_size;
}

TEST(thresholds, AgreeWithTheFlow) {
  Values resolutions;
  for (const int k : {1, 2, 3}) {
    const Values N = k < 3 ? sized<Values>({1e3, 1e4}, {1e3, 1e4, 1e5, 1e6})
                           : sized<Values>({128, 400, 1280}, {128, 400, 1280, 4000, 12800});
    Values x, y;
    for (const double n : N) {
      x.push_back(std::log(n));
      y.push_back(std::log(flow_steps(k, n)));
    }
    const double expected = fitted_slope(x, y);
    // Times may differ from the flow's by 5%, the measured allowance of library/predictions.cpp.
    const double allowance = 0.05 / (x.back() - x.front());
    const Range slope = measure(k, N, k < 3 ? 32 : 16, expected, "the flow");
    EXPECT_TRUE(agrees(slope, expected, 1, allowance)) << "k = " << k;
    if (k == 2) reject("no logarithm for k = 2", agrees(slope, 1, 1, allowance));
    resolutions.push_back(resolution(slope, 1, allowance));
  }
  note_strength(fmt::format("against the flow, by {:.2f}", fmt::join(resolutions, ", ")));
}

TEST(thresholds, TheStoredCaseIsThisSetting) {
  const Case stored = stored_case("threshold-k3.json"), built = threshold_setting(3, 256);
  EXPECT_DOUBLE_EQ(stored.step_size, built.step_size);
  EXPECT_EQ(first_times(stored, 4, 0.5), first_times(built, 4, 0.5));
}

}  // namespace sgdref::proofs::thresholds
