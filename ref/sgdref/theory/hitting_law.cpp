#include "sgdref/theory/hitting_law.hpp"

#include <boost/math/distributions/normal.hpp>

#include <numeric>

#include "sgdref/base/bisect.hpp"
#include "sgdref/theory/chain.hpp"

namespace sgdref {
namespace {

std::vector<double> equally_likely_times(const Passage& passage) {
  const int count = passage.variance > 0 ? 500 : 1;
  std::vector<double> times(count);
  for (int k = 0; k < count; ++k) times[k] = passage.time_at(quantile(boost::math::normal(), (k + 0.5) / count));
  return times;
}

}  // namespace

std::optional<std::string> hitting_law_obstacle(const Case& c) {
  if (std::optional<std::string> obstacle = chain_obstacle(c)) return obstacle;
  if (c.space().mixes_columns()) return "on the Stiefel manifold the chain has a matrix of overlaps, and not one";
  if (!c.space().constrained()) return "with free weights the chain has the norm beside the overlap";
  if (!c.model.population) return "the model states no population loss";
  return {};
}

HittingLaw::HittingLaw(const Case& c, double level, Grade grade, const MeanSlope* slope) {
  if (!(level > 0 && level < 1)) refuse("--until: must lie strictly between 0 and 1, not {}", level);
  if (const auto obstacle = hitting_law_obstacle(c))
    refuse("{}: has no law of the hitting time: {}", c.name, *obstacle);
  const OverlapMoves step(c, points_of(grade), slope != nullptr ? *slope : MeanSlope(c.model));
  const std::vector<double> starts = start_overlaps_of(c);
  const Spacing spacing(c, step, starts, level);
  const OverlapGrid grid(step, spacing, nodes_of(grade));

  share_ = 1 / static_cast<double>(starts.size());
  Matrix<double> p(grid.generator().rows());
  for (const double m : starts) {
    if ((spacing.both_signs ? std::abs(m) : m) >= level) {
      at_once_ += share_;
    } else if (grid.runway(0).holds(m)) {
      from_runways_.push_back(grid.runway(0).from(m));
    } else if (grid.runway(1).holds(-m)) {
      from_runways_.push_back(grid.runway(1).from(-m));
    } else {
      grid.place(m, share_, p);
    }
  }
  follow(Strides(grid.generator()), p);
  horizon_ = times_.back();
  for (std::size_t exit = 0; exit < 2; ++exit) {
    delays_.at(exit) = equally_likely_times(grid.runway(exit).whole());
    horizon_ = std::max(horizon_, times_.back() + delays_.at(exit).back());
  }
  for (const Passage& passage : from_runways_) horizon_ = std::max(horizon_, passage.time_at(5) + 1);
}

// After each 64 strides, their length is doubled.
void HittingLaw::follow(Strides strides, Matrix<double> p) {
  const std::size_t inside = p.size() - 2;
  double most = 0;
  const auto note = [&](double t) {
    times_.push_back(t);
    for (std::size_t exit = 0; exit < 2; ++exit) left_.at(exit).push_back(p[inside + exit]);
    const double left = p[inside] + p[inside + 1];
    most = std::max(most, left);
    ripple_ = std::isfinite(left) ? std::max({ripple_, most - left, left - 1}) : INFINITY;
  };
  note(0);
  for (int octave = 0; octave < 200 && inside > 0; ++octave) {
    for (int k = 0; k < (octave == 0 ? 128 : 64); ++k) {
      p = strides.after_one(p);
      note(times_.back() + strides.steps());
    }
    const double still_inside = std::accumulate(p.begin(), p.begin() + static_cast<std::ptrdiff_t>(inside), 0.0);
    if (std::abs(still_inside) < 1e-6 || !strides.lengthen()) return;
  }
}

double HittingLaw::left_by(std::size_t exit, double t) const {
  const std::vector<double>& left = left_.at(exit);
  t = std::floor(t);
  if (t < 0 || t >= times_.back()) return t < 0 ? 0 : left.back();
  const auto k = static_cast<std::size_t>(std::ranges::upper_bound(times_, t) - times_.begin());
  return std::lerp(left[k - 1], left[k], (t - times_[k - 1]) / (times_[k] - times_[k - 1]));
}

// A passage's law is continuous, and T is the whole number nearest to it.
double HittingLaw::probability(double steps) const {
  const double t = std::floor(steps) + 0.5;
  if (t < 1) return t < 0 ? 0 : at_once_;
  double sum = at_once_;
  for (const Passage& passage : from_runways_) sum += share_ * std::erfc(-passage.score_of(t) / std::sqrt(2.0)) / 2;
  for (std::size_t exit = 0; exit < 2; ++exit) {
    for (const double delay : delays_.at(exit))
      sum += left_by(exit, t - delay) / static_cast<double>(delays_.at(exit).size());
  }
  return std::clamp(sum, 0.0, 1.0);
}

double HittingLaw::quantile(double q) const {
  const double last = std::ceil(horizon());
  if (probability(0) >= q) return 0;
  if (!(probability(last) >= q)) return INFINITY;
  const auto too_few = [&](double log_steps) { return probability(std::exp(log_steps)) < q; };
  return std::floor(std::exp(narrow_down(-1.0, std::log(last + 1), 50, too_few).second));
}

}  // namespace sgdref
