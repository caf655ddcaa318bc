#include "sgdref/theory/best_delta.hpp"

#include <boost/math/tools/minima.hpp>

#include <numbers>

#include "sgdref/base/bisect.hpp"
#include "sgdref/theory/landscape.hpp"
#include "sgdref/theory/population.hpp"

namespace sgdref {
namespace {

// At too long a step the overlap only wanders through the level. Of the runs that have arrived by step t, this is
// the share that is at or above the level at t. It is the least for t from 8 medians of the case's `law` on, up to
// 64 medians or the case's steps. That median must be finite.
double staying_share(const Case& c, double level, const HittingLaw& law, HittingLaw::Grade grade,
                     const MeanSlope& slope) {
  // The grid has no exit: what would leave it stays at its end.
  const OverlapGrid grid(c, level, grade, OverlapGrid::Reach::past_the_level, slope);
  const OverlapGrid::States states{0, grid.size() - 1};
  const Matrix<double> p = grid.at_start(states, grid.starts());
  Matrix<double> recovered(p.size());
  for (int i = 0; i < grid.size(); ++i) {
    const double gauge = grid.gauge(grid.node(i));
    recovered[i] = gauge > level ? 1 : gauge == level ? 0.5 : 0;
  }

  const double median = std::max(law.quantile(0.5), 1.0);
  const double last = std::max({64 * median, 1024.0, static_cast<double>(c.steps)});
  double least = 1;
  for (Strides strides(grid.generator(states, false));;) {
    const double t = strides.steps();
    const Matrix<double> at_t = strides.after_one(p);
    const bool ends = t >= last || !strides.lengthen();
    if (t >= 8 * median || ends) {
      const double share = dot(recovered, at_t) / law.probability(std::max(t, 8 * median));
      // A grid whose chain is unstable shows nothing.
      least = std::min(least, std::abs(dot(recovered, at_t) - 0.5) < 1 ? share : 0);
    }
    if (ends) return least;
  }
}

// The median has one minimum on most models, but it may be infinite on either side, and it falls again where long
// steps land at random. So log δ is scanned in octaves, and then bisection and Brent's method take over.
class DeltaSearch {
 public:
  using Grade = HittingLaw::Grade;
  static constexpr double octave = std::numbers::ln2;
  static constexpr double never = 1000;  // stands for the logarithm of an infinite median

  DeltaSearch(const Case& c, double level, const MeanSlope& slope) : c_(&c), level_(level), slope_(&slope) {}

  [[nodiscard]] Case at(double delta) const {
    Case other = *c_;
    other.step_size = delta / other.N();
    return other;
  }

  // The best of the octaves about `first` at which runs stay.
  std::optional<double> scan(double first) {
    std::optional<double> best;
    double least = never;
    for (const int direction : {1, -1}) {
      // It goes on until three in a row are no better, or, while none will do, for twelve octaves.
      for (int k = direction > 0 ? 0 : -1, worse = 0; worse < (best ? 3 : 12) && std::abs(k) < 60; k += direction) {
        const double here = log_median_if_runs_stay(first + k * octave, least);
        worse = here < least ? 0 : worse + 1;
        if (here < least) std::tie(best, least) = std::pair(first + k * octave, here);
        if (direction < 0 && best && *best > first + k * octave) break;
      }
    }
    return best;
  }

  // The longest step up to `most` at which runs stay, on the finer grid.
  [[nodiscard]] std::optional<double> longest_up_to(double most) const {
    const auto stay = [&](double log_delta) {
      const Case other = at(std::exp(log_delta));
      return runs_stay(other, HittingLaw(other, level_, Grade::rough, slope_), Grade::coarse);
    };
    for (int k = 0; k < 6; ++k) {
      const double here = most - k * octave;
      if (stay(here)) return k == 0 ? here : narrow_down(here, here + octave, 5, stay).first;
    }
    return {};
  }

  // Brent's tolerance is relative, so its variable is kept near 1.
  [[nodiscard]] double fastest(double low, double high, Grade grade) const {
    std::uintmax_t iterations = 8;
    const auto f = [&](double v) {
      return log_median(HittingLaw(at(std::exp(high + v - 1)), level_, grade, slope_));
    };
    return high - 1 + boost::math::tools::brent_find_minima(f, 1 + low - high, 1.0, 8, iterations).first;
  }

  [[nodiscard]] bool some_arrive() const { return some_arrive_; }

 private:
  static double log_median(const HittingLaw& law) {
    return law.is_stable() ? std::min(std::log(std::max(law.quantile(0.5), 1.0)), never) : never;
  }

  [[nodiscard]] bool runs_stay(const Case& c, const HittingLaw& law, Grade grade) const {
    return log_median(law) < never && staying_share(c, level_, law, grade, *slope_) >= share_that_must_stay;
  }

  // A median that is not below `to_beat` is not worth asking whether runs stay.
  double log_median_if_runs_stay(double log_delta, double to_beat) {
    const Case other = at(std::exp(log_delta));
    const HittingLaw law(other, level_, Grade::rough, slope_);
    const double value = log_median(law);
    some_arrive_ = some_arrive_ || value < never;
    return value < to_beat && runs_stay(other, law, Grade::rough) ? value : never;
  }

  const Case* c_;
  double level_;
  const MeanSlope* slope_;
  bool some_arrive_ = false;
};

bool half_start_at(double level, const Case& c) {
  const std::vector<double> starts = start_overlaps_of(c);
  const auto there = [level, even = is_even(c.model)](double m) { return (even ? std::abs(m) : m) >= level; };
  return 2 * std::ranges::count_if(starts, there) >= std::ssize(starts);
}

// A δ that is short for the noise and for the drift; 0 if the drift does not lead to the level.
double short_delta(const Case& c, double level, const MeanSlope& slope) {
  double m0 = c.start.kind == Start::Kind::overlap ? c.start.value[0] : 0;
  if (is_even(c.model)) m0 = std::abs(m0);
  const double from = std::min(std::max(m0, 0.6745 / std::sqrt(c.N())), level);
  const double usable =
      largest_usable_delta(tabulated(c.model, c.N()), c.N(), from, level, static_cast<double>(c.update.batch));
  return std::min(usable, c.N() / std::max(std::abs(slope(from)), std::abs(slope(level)))) / 4;
}

}  // namespace

BestDelta best_delta(const Case& c, double level, const MeanSlope& slope) {
  if (half_start_at(level, c)) return {.why_not = "half of the runs or more start at the level"};
  if (!c.model.noise) return {.why_not = "the model does not state the size of its noise"};
  const double first = short_delta(c, level, slope);
  if (!(first > 0 && std::isfinite(first))) return {.why_not = "the drift does not lead to the level"};

  DeltaSearch search(c, level, slope);
  const std::optional<double> near = search.scan(std::log(first));
  constexpr double octave = DeltaSearch::octave;
  const std::optional<double> longest = near ? search.longest_up_to(*near + octave) : near;
  if (!near || !longest) {
    return {.why_not = search.some_arrive() ? "where half of the runs reach the level, they do not stay there"
                                            : "no step size brings half of the runs to the level"};
  }
  const double rough = search.fastest(std::min(*near, *longest) - octave, *longest, HittingLaw::Grade::rough);
  const double log_delta =
      rough > *longest - 0.01
          ? rough
          : search.fastest(rough - octave / 3, std::min(rough + octave / 3, *longest), HittingLaw::Grade::coarse);

  // The median is that of the δ which the user reads.
  const double delta = std::stod(fmt::format("{:.3g}", std::exp(log_delta)));
  const CheckedLaw law(search.at(delta), level, slope);
  if (const auto& reason = law.why_not())
    return {.why_not =
                fmt::format("it seems to be near {}, but the hitting time has no law there: {}", delta, *reason)};
  const WithError median = law.quantile(0.5);
  if (std::isinf(median.value)) return {.why_not = "no step size surely brings half of the runs to the level"};
  // A median is a whole number, so it is flat over a range of δ of about 1/√median.
  return {delta, delta * (std::abs(log_delta - rough) + 0x1p-5 + 1 / std::sqrt(median.value + 1)), median};
}

}  // namespace sgdref
