// The last resort: programs that are ours but for a length, which may be anything at each step.
#pragma once

#include "sgdref/judge/transitions.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

// If every step passes once each column's move has a length of its own: `schedule`, or `step-varies`.
std::optional<Diagnosis> free_step_lengths(const Claim& claim, Transitions& transitions);

// For a log whose every step is right but for the state's length, or its basis.
Diagnosis free_state_lengths(const Case& c);

}  // namespace sgdref
