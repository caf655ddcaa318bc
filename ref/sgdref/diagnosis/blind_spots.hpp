// What a pass is worth: mistakes are made on purpose, to see whether the same judge notices.
#pragma once

#include "sgdref/judge/decide.hpp"

namespace sgdref {

// Fills in `blind_to` and, for a pass, `smallest_step_error`. More steps are searched while that is above
// `must_see`.
void weigh(const Claim& right, Decision& decision, std::optional<double> must_see);

// The same for a claim that is not built in. The judge has found how fine an error each parameter would show.
void weigh_formulas(const Claim& right, Decision& decision, bool tries_mistakes);

}  // namespace sgdref
