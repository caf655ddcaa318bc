// What the ratio of a log's moves to ours goes with.
#pragma once

#include "sgdref/diagnosis/move_differences.hpp"

namespace sgdref {

struct Variable {
  const char* name;
  const char* typical_of;  // the mistakes under which the ratio follows it
  Reading of;
};
extern const std::array<Variable, 4> variables;

struct Trend {
  const Variable* variable = nullptr;
  // The median error of a ratio that is read off its two neighbours in the variable, over the ratios' median
  // distance from their middle. It is about 1.2 for noise, and near 0 for a smooth function.
  double roughness = INFINITY;
};
// The variable that the ratios follow best. None, for under twelve moves.
Trend best_trend(const Moves& moves);

// Whether a factor is not 1 in twelve moves or more, and a fifth of those at least are on either side.
bool errs_both_ways(const Moves& moves, const Reading& factor);

// Whether the errors of the moves' lengths are like rounding errors, and not like a formula's: of both signs, with
// no trend, and with an error of g that is no smooth function of s and the label.
bool lengths_are_noise(const Moves& moves);

}  // namespace sgdref
