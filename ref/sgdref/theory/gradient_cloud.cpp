// The sum of B gradients is built by doubling, in about log₂B additions of two clouds. An addition pairs points at
// random, and then restores the moments on which the drift and the noise of the overlap rest.
#include "sgdref/theory/gradient_cloud.hpp"

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/uniform_int_distribution.hpp>

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

namespace sgdref {
namespace {

// Each adds up over independent gradients.
struct CloudMoments {
  double along = 0, toward = 0, across = 0;
  double variance = 0;  // of `toward`

  [[nodiscard]] CloudMoments times(double n) const { return {n * along, n * toward, n * across, n * variance}; }
};

CloudMoments moments_of(const GradientCloud& cloud) {
  CloudMoments sum;
  for (const GradientPoint& point : cloud) {
    sum.along += point.weight * point.along;
    sum.toward += point.weight * point.toward;
    sum.across += point.weight * point.across;
  }
  for (const GradientPoint& point : cloud)
    sum.variance += point.weight * (point.toward - sum.toward) * (point.toward - sum.toward);
  return sum;
}

double ratio_or_zero(double a, double b) { return b > 0 ? a / b : 0; }

void restore(const CloudMoments& wanted, GradientCloud& cloud) {
  double total = 0;
  for (const GradientPoint& point : cloud) total += point.weight;
  for (GradientPoint& point : cloud) point.weight /= total;
  const CloudMoments found = moments_of(cloud);
  const double stretch = std::sqrt(ratio_or_zero(wanted.variance, found.variance));
  const double scale = ratio_or_zero(wanted.across, found.across);
  for (GradientPoint& point : cloud) {
    point.along += wanted.along - found.along;
    point.toward = wanted.toward + stretch * (point.toward - found.toward);
    point.across *= scale;
  }
}

// Systematic resampling. Large gradients are drawn more often and weigh less, so the tails survive, and no weight
// exceeds three times the mean one.
GradientCloud resampled(const GradientCloud& cloud, const CloudMoments& moments, std::size_t count) {
  const auto importance = [&, per_variance = ratio_or_zero(1, moments.variance),
                           per_across = ratio_or_zero(1, moments.across)](const GradientPoint& point) {
    const double off = point.toward - moments.toward;
    return 1 + off * off * per_variance + point.across * per_across;
  };
  double total = 0;
  for (const GradientPoint& point : cloud) total += point.weight * importance(point);
  GradientCloud drawn;
  drawn.reserve(count);
  const double per_weight = static_cast<double>(count) / total;
  double due = 0.5;
  for (const GradientPoint& point : cloud) {
    const double own = importance(point);
    for (due += point.weight * own * per_weight; due >= 1 && drawn.size() < count; due -= 1)
      drawn.push_back({point.along, point.toward, point.across, 1 / own});
  }
  drawn.resize(count, {NAN, NAN, NAN, NAN});  // it falls short only where a gradient is no number
  return drawn;
}

// Each addition turns the shuffle by another amount, or a point would meet its own parts again.
GradientCloud paired(GradientCloud first, const GradientCloud& second, std::span<const std::uint32_t> shuffled,
                     int addition) {
  const double turn = std::fmod(addition * std::numbers::phi, 1.0);
  auto k = static_cast<std::size_t>(turn * static_cast<double>(shuffled.size()));
  for (GradientPoint& point : first) {
    const GradientPoint& other = second[shuffled[k]];
    point = {point.along + other.along, point.toward + other.toward, point.across + other.across,
             point.weight * other.weight};
    k = k + 1 < shuffled.size() ? k + 1 : 0;
  }
  return first;
}

}  // namespace

// std::shuffle differs between libraries.
BatchMeans::BatchMeans(std::uint64_t batch, std::size_t points) : batch_(batch), shuffled_(points) {
  boost::random::mt19937 engine;
  std::iota(shuffled_.begin(), shuffled_.end(), 0);
  for (std::size_t k = 1; k < points; ++k)
    std::swap(shuffled_[k], shuffled_[boost::random::uniform_int_distribution<std::size_t>(0, k)(engine)]);
}

GradientCloud BatchMeans::of(GradientCloud single, double mean_toward) const {
  CloudMoments one = moments_of(single);
  one.toward = mean_toward;
  restore(one, single);
  single = resampled(single, one, shuffled_.size());
  GradientCloud sum = single;
  double terms = 1;
  int additions = 0;
  const auto add = [&](bool itself, double new_terms) {
    if (terms > 1) sum = resampled(sum, one.times(terms), shuffled_.size());
    sum = paired(sum, itself ? sum : single, shuffled_, additions++);
    terms += new_terms;
    restore(one.times(terms), sum);
  };
  for (int bit = static_cast<int>(std::bit_width(batch_)) - 2; bit >= 0; --bit) {
    const bool one_more = (batch_ >> bit) % 2 == 1;
    // One more among hundreds changes the moments, and hardly the shape.
    const bool by_moments = one_more && terms >= 128;
    add(true, by_moments ? terms + 1 : terms);
    if (one_more && !by_moments) add(false, 1);
  }
  for (GradientPoint& point : sum)
    point = {point.along / terms, point.toward / terms, point.across / terms / terms, point.weight};
  return sum;
}

}  // namespace sgdref
