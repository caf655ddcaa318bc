// The law of the hitting time from runs of the overlap chain. It serves where steps are so long that grids
// disagree, and there runs are short.
#pragma once

#include "sgdref/case/case.hpp"

namespace sgdref {

class SampledLaw {
 public:
  // The greatest horizon at which a few seconds still give some hundreds of runs.
  static double longest_horizon(const Case& c);
  // About how many runs it would make, if each takes so many steps.
  static double runs_within_reach(const Case& c, double steps);

  // The runs depend on nothing but these arguments, and not on the case's seed.
  SampledLaw(const Case& c, double level, double horizon);

  // As in a HittingLaw.
  [[nodiscard]] double probability(double steps) const;
  [[nodiscard]] double quantile(double q) const;
  [[nodiscard]] double horizon() const { return horizon_; }
  // Three standard errors of a probability p.
  [[nodiscard]] double error_of(double p) const;

 private:
  std::vector<double> times_;  // rising; infinite for a run that has not arrived by the horizon
  double horizon_;
};

}  // namespace sgdref
