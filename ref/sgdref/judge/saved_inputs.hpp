// What a log says of its run's inputs and fixed parts. A verdict is about the inputs that it was given, so a log
// that was made from others is refused, and not failed.
#pragma once

#include "sgdref/io/log.hpp"

namespace sgdref {

// Refuses any of `saved` that is not the problem's own input, but for rounding to the run's precision.
void require_same_inputs(const Problem& problem, const Arrays& saved, const std::vector<Log>& readings,
                         const Precision& precision);

// Refuses a second layer or a bias among `arrays` that the case holds fixed at another value.
void require_fixed_parts(const Case& c, const Arrays& arrays, const Precision& precision);

}  // namespace sgdref
