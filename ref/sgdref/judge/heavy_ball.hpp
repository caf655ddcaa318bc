// Momentum without a buffer: x′ = x − ηG + μ(x − x₋), with x₋ the state before. On free weights at a constant step
// size that is the same map. But each rounding of x then goes on moving the state, where a buffer never sees it.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/judge/transitions.hpp"

namespace sgdref {

// The claim in that form, if it has one, and the log is within its bounds and rounds as that form does.
std::optional<Claim> as_heavy_ball(const Claim& claim, Transitions transitions, const Progress& progress);

}  // namespace sgdref
