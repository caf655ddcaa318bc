// The law of the first step T at which the overlap reaches a level, without sampling. Where φ is even, |m| counts.
// It is one grid's answer; checked_law.hpp says how far to trust it.
#pragma once

#include "sgdref/theory/overlap_grid.hpp"

namespace sgdref {

// Why the case has no such law, whatever its start.
std::optional<std::string> hitting_law_obstacle(const Case& c);

class HittingLaw {
 public:
  using Grade = OverlapGrid::Grade;

  // The start must be random, or given by its overlap. `slope` may be shared by laws of one model.
  HittingLaw(const Case& c, double level, Grade grade = Grade::fine, const MeanSlope* slope = nullptr);

  // P(T ≤ steps).
  [[nodiscard]] double probability(double steps) const;
  // The least number of steps with at least that probability; infinite if it lies beyond the horizon.
  [[nodiscard]] double quantile(double q) const;
  // The number of steps up to which the law has been followed.
  [[nodiscard]] double horizon() const { return horizon_; }
  // Interpolation has negative weights. This is how far they made P(T ≤ t) fall, or rise above 1.
  [[nodiscard]] double ripple() const { return ripple_; }
  // Steps with hardly any noise leave ripples of up to a quarter. More means that the grid's chain is unstable.
  [[nodiscard]] bool is_stable() const { return ripple_ < 0.3; }

 private:
  // A run leaves the grid at the top, and where |m| counts, at the bottom too. It does so at the level, or where a
  // runway to the level begins.
  struct Exit {
    std::vector<double> left;    // the probability of having left by it at each of the times
    std::vector<double> delays;  // equally likely times from it to the level
  };

  void follow(Strides strides, Matrix<double> p);
  [[nodiscard]] double left_by(const Exit& exit, double t) const;

  double at_once_ = 0;  // the probability of starting at or above the level
  double share_ = 1;    // that of each start
  std::vector<Passage> from_runways_;
  std::vector<double> times_;
  Exit top_, bottom_;
  double horizon_ = 0;
  double ripple_ = 0;
};

}  // namespace sgdref
