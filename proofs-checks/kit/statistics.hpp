// Statistical comparisons. Each rejects a true statement with a probability of at most `false_alarm`.
#pragma once

#include <functional>
#include <vector>

namespace sgdref::proofs {

using Values = std::vector<double>;

inline constexpr double false_alarm = 1e-6;

struct Tally {
  int successes = 0;
  int trials = 0;

  void add(bool success) {
    successes += success ? 1 : 0;
    ++trials;
  }
  // Whether independent trials may succeed with probability p or more, by the exact binomial tail.
  [[nodiscard]] bool at_least(double p) const;
  // The finite-N reading of "with high probability".
  [[nodiscard]] bool mostly() const { return at_least(0.9); }
};

Tally tally(const Values& values, const std::function<bool(double)>& success);

double mean(const Values& values);
double standard_error(const Values& values);

// Whether the true mean may lie within `allowance` of `expected`. It allows 6.1 standard errors, Student's quantile
// for 32 values, so the rate is approximate unless the values are normal.
bool has_mean(const Values& values, double expected, double allowance = 0);

// Kolmogorov and Smirnov's test for two samples of one size n. Proved: P(D > d) ≤ e·exp(−nd²).
bool same_law(Values a, Values b);

// The same against a continuous distribution function, at 100 quantiles. Proved: P(D > d) ≤ 2 exp(−2nd²).
bool has_law(Values values, const std::function<double(double)>& cdf);

}  // namespace sgdref::proofs
