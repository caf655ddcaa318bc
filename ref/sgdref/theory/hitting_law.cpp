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
  const OverlapGrid grid(c, level, grade, OverlapGrid::Reach::to_the_level,
                         slope != nullptr ? *slope : MeanSlope(c.model));
  const Runway up = grid.runway(1, grid.size());
  const Runway down = grid.runway(-1, grid.size() - up.size());

  share_ = 1 / static_cast<double>(grid.starts().size());
  std::vector<double> between;
  for (const double m : grid.starts()) {
    if (grid.gauge(m) >= level) {
      at_once_ += share_;
    } else if (up.holds(m) || down.holds(-m)) {
      from_runways_.push_back(up.holds(m) ? up.from(m) : down.from(-m));
    } else {
      between.push_back(m);
    }
  }
  const OverlapGrid::States states{down.size() - 1, grid.size() - up.size()};
  follow(Strides(grid.generator(states, true)), grid.at_start(states, between));
  top_.delays = equally_likely_times(up.whole());
  bottom_.delays = equally_likely_times(down.whole());
  horizon_ = times_.back() + std::max({0.0, top_.delays.back(), bottom_.delays.back()});
  for (const Passage& passage : from_runways_) horizon_ = std::max(horizon_, passage.time_at(5) + 1);
}

// After each 64 strides, their length is doubled.
void HittingLaw::follow(Strides strides, Matrix<double> p) {
  double most = 0;
  const auto note = [&](double t) {
    times_.push_back(t);
    const double left = top_.left.emplace_back(p[p.size() - 1]) + bottom_.left.emplace_back(p[0]);
    most = std::max(most, left);
    ripple_ = std::isfinite(left) ? std::max({ripple_, most - left, left - 1}) : INFINITY;
  };
  note(0);
  for (int octave = 0; octave < 200 && p.size() > 2; ++octave) {
    for (int k = 0; k < (octave == 0 ? 128 : 64); ++k) {
      p = strides.after_one(p);
      note(times_.back() + strides.steps());
    }
    const double still_inside = std::accumulate(p.begin() + 1, p.end() - 1, 0.0);
    if (std::abs(still_inside) < 1e-6 || !strides.lengthen()) return;
  }
}

double HittingLaw::left_by(const Exit& exit, double t) const {
  const std::vector<double>& left = exit.left;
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
  for (const Exit* exit : {&top_, &bottom_}) {
    for (const double delay : exit->delays)
      sum += left_by(*exit, t - delay) / static_cast<double>(exit->delays.size());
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
