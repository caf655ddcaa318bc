// The step size with the least median hitting time, among those at which runs end recovered.
#pragma once

#include "sgdref/theory/checked_law.hpp"

namespace sgdref {

// So many of the runs that have arrived must be at or above the level at the end.
inline constexpr double share_that_must_stay = 0.9;

struct BestDelta {
  double delta = NAN;  // NaN if there is none
  double error = NAN;
  WithError median{NAN, NAN};  // of the checked law at that δ
  std::string why_not;         // in words, if there is none
};

BestDelta best_delta(const Case& c, double level, const MeanSlope& slope);

}  // namespace sgdref
