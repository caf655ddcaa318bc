#include "sgdref/experiments/statistics.hpp"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>

#include <algorithm>
#include <cmath>

#include "sgdref/random/philox.hpp"

namespace sgdref {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

double mean_of(const std::vector<double>& values) {
  return values.empty() ? unknown : boost::math::statistics::mean(values);
}

}  // namespace

double median(std::vector<double> values) {
  return values.empty() ? unknown : boost::math::statistics::median(values);
}

std::vector<double> sample_quantiles(std::vector<double> values, const std::vector<double>& quantiles) {
  std::vector<double> found(quantiles.size(), unknown);
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return found;
  std::ranges::sort(values);
  std::ranges::transform(quantiles, found.begin(), [&](double q) {
    const double place = q * static_cast<double>(values.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - std::floor(place));
  });
  return found;
}

Range median_range(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const boost::math::binomial below(static_cast<double>(values.size()), 0.5);
  std::size_t outside = 0;  // on each side
  while (cdf(below, static_cast<double>(outside)) <= 0.025) ++outside;
  if (outside == 0) return {median(values), -unbounded, unbounded};
  return {median(values), values[outside - 1], values[values.size() - outside]};
}

Range share_range(std::size_t successes, std::size_t trials) {
  constexpr double z = 1.959963984540054;
  const auto n = static_cast<double>(trials);
  const double p = static_cast<double>(successes) / n;
  const double centre = (p + z * z / (2 * n)) / (1 + z * z / n);
  const double half = z * std::sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n);
  return {p, successes == 0 ? 0 : centre - half, successes == trials ? 1 : centre + half};
}

Range mean_range(const std::vector<double>& values) {
  const double mean = mean_of(values);
  if (values.size() < 2) return {mean, -unbounded, unbounded};
  const auto n = static_cast<double>(values.size());
  const double variance = boost::math::statistics::sample_variance(values);
  const double half = quantile(boost::math::students_t(n - 1), 0.975) * std::sqrt(variance / n);
  return {mean, mean - half, mean + half};
}

double fitted_slope(const std::vector<double>& x, const std::vector<double>& y) {
  const double centre = mean_of(x);
  double xy = 0;
  double xx = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    xy += (x[i] - centre) * y[i];
    xx += (x[i] - centre) * (x[i] - centre);
  }
  return xy / xx;
}

Range log_log_slope(const std::vector<double>& N, const std::vector<std::vector<double>>& times) {
  std::vector<double> x(N.size());
  std::vector<double> y(N.size());
  std::ranges::transform(N, x.begin(), [](double n) { return std::log(n); });
  std::ranges::transform(times, y.begin(), [](const auto& sample) { return std::log(median(sample)); });
  const double slope = fitted_slope(x, y);
  if (!std::isfinite(slope)) return {unknown, unknown, unknown};
  const std::size_t runs = times[0].size();
  if (runs < 3) return {slope, -unbounded, unbounded};

  constexpr std::size_t resamples = 2000;
  std::vector<double> slopes;
  std::vector<std::uint32_t> words(runs);
  std::vector<double> resampled(runs);
  for (std::size_t b = 0; b < resamples; ++b) {
    // Run k has the same seed at every dimension, so whole runs are resampled.
    random_words({0, Stream::resampling, b}, 0, words);
    for (std::size_t i = 0; i < N.size(); ++i) {
      for (std::size_t k = 0; k < runs; ++k) resampled[k] = times[i][words[k] * runs >> 32];
      y[i] = std::log(median(resampled));
    }
    if (const double s = fitted_slope(x, y); std::isfinite(s)) slopes.push_back(s);
  }
  // A resample whose median is censored could have any slope, so it counts against both ends.
  const std::size_t censored = resamples - slopes.size();
  if (censored >= resamples / 40) return {slope, -unbounded, unbounded};
  std::sort(slopes.begin(), slopes.end());
  return {slope, slopes[resamples / 40 - censored], slopes[slopes.size() - 1 - (resamples / 40 - censored)]};
}

}  // namespace sgdref
