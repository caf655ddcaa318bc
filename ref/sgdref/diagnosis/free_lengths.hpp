// The last resort: programs that are ours but for a length, which may be anything at each step.
#pragma once

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/failed_steps.hpp"
#include "sgdref/diagnosis/place.hpp"
#include "sgdref/judge/stepwise.hpp"

namespace sgdref {

// `base` is the claim with the evident edits. It may need one more, of the samples or the state, or of the hints.
std::vector<Explanation> with_free_lengths(const Claim& base, const Explanation& evident,
                                           const std::vector<Edit>& hints, StepEvidence& evidence);

// The log under the step sizes that were measured of it, if it passes so.
std::vector<Explanation> with_own_step_sizes(const Claim& base, const Placed& placed, RuleTestbed& testbed);

}  // namespace sgdref
