// Estimates with 95% intervals. A censored time is +∞.
#pragma once

#include <cstdint>
#include <vector>

namespace sgdref {

struct Range {
  double value;
  double low;
  double high;
};

double median(std::vector<double> values);

// Linear between order statistics, as NumPy's are. All are NaN if any value is.
std::vector<double> sample_quantiles(std::vector<double> values, const std::vector<double>& quantiles);

// Between two order statistics, so it assumes no law. With fewer than six values the ends are infinite.
Range median_range(std::vector<double> values);

// Wilson's interval.
Range share_range(std::size_t successes, std::size_t trials);

// Student's interval.
Range mean_range(const std::vector<double>& values);

// Least squares.
double fitted_slope(const std::vector<double>& x, const std::vector<double>& y);

// The slope of log median against log N, and its percentile bootstrap interval. NaN unless every median is finite
// and positive, since leaving out the slow dimensions would bias it.
Range log_log_slope(const std::vector<double>& N, const std::vector<std::vector<double>>& times);

}  // namespace sgdref
