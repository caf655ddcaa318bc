// Whether runs that have reached a level stay there. At too long a step the overlap only wanders through it.
#pragma once

#include "sgdref/theory/hitting_law.hpp"

namespace sgdref {

// Of the runs that have arrived by step t, the share that is at or above the level at t. This is its least value
// for t from 8 medians of the case's `law` on, up to 64 medians or the case's steps. That median must be finite.
double staying_share(const Case& c, double level, const HittingLaw& law, HittingLaw::Grade grade,
                     const MeanSlope& slope);

}  // namespace sgdref
