#include "sgdref/theory/sampled_law.hpp"

#include <numeric>

#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/landscape.hpp"

namespace sgdref {
namespace {

constexpr double sample_budget = 4e7;
constexpr double fewest_runs = 512;
constexpr double most_runs = 32768;

// Appends the times of sixteen runs, and returns the number of steps that the slowest took.
double add_runs(const Case& c, const std::function<bool(double)>& at_level, double horizon,
                std::vector<double>& times) {
  // The seeds are far from those of a user's sweep, which is thus an independent check.
  std::vector<std::uint64_t> seeds(Lanes::count);
  std::iota(seeds.begin(), seeds.end(), (std::uint64_t{1} << 63) + times.size());
  SphereChains chains(c, seeds);
  Lanes arrivals(INFINITY);
  std::size_t running = Lanes::count;
  double t = 0;
  const auto see = [&](const Lanes& m) {
    for (std::size_t lane = 0; lane < Lanes::count; ++lane) {
      if (std::isfinite(arrivals[lane]) || t > horizon || !at_level(m[lane])) continue;
      arrivals[lane] = t;
      chains.retire(lane);
      --running;
    }
    ++t;
  };
  see(chains.m);
  const auto at_a_time = static_cast<std::size_t>(std::ceil(std::min(horizon / 4, 128 / draws_per_step(c))));
  while (running > 0 && t <= horizon) std::ranges::for_each(chains.advance(at_a_time), see);
  times.insert(times.end(), arrivals.lane.begin(), arrivals.lane.end());
  return t;
}

}  // namespace

double SampledLaw::longest_horizon(const Case& c) {
  return std::floor(sample_budget / fewest_runs / draws_per_step(c));
}

double SampledLaw::runs_within_reach(const Case& c, double steps) {
  return std::min(sample_budget / draws_per_step(c) / steps, most_runs);
}

SampledLaw::SampledLaw(const Case& c, double level, double horizon) : horizon_(horizon) {
  const auto at_level = [level, even = is_even(c.model)](double m) { return (even ? std::abs(m) : m) >= level; };
  for (double draws = 0; draws < sample_budget && static_cast<double>(times_.size()) < most_runs;)
    draws += Lanes::count * draws_per_step(c) * add_runs(c, at_level, horizon, times_);
  std::ranges::sort(times_);
}

double SampledLaw::probability(double steps) const {
  const auto arrived = std::ranges::upper_bound(times_, std::min(steps, horizon_)) - times_.begin();
  return static_cast<double>(arrived) / static_cast<double>(times_.size());
}

double SampledLaw::quantile(double q) const {
  const auto runs = static_cast<double>(times_.size());
  return times_[static_cast<std::size_t>(std::clamp(std::ceil(q * runs), 1.0, runs)) - 1];
}

// The second term holds where no run, or every run, has arrived.
double SampledLaw::error_of(double p) const {
  const auto runs = static_cast<double>(times_.size());
  return 3 * std::sqrt(p * (1 - p) / runs) + 6 / runs;
}

}  // namespace sgdref
