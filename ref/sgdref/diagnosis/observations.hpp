// Sentences and pictures on how a failed log's steps differ from ours. Each reports a measurement, so it is true
// whatever the cause.
#pragma once

#include "sgdref/diagnosis/move_differences.hpp"
#include "sgdref/judge/decide.hpp"

namespace sgdref {

// Which steps break their bound.
void observe_steps(StepEvidence& evidence, Verdict& verdict);
// How the moves of a built-in step differ.
void observe(const Claim& claim, const Measurements& measured, const std::vector<Followed>& followed,
             Verdict& verdict);

// Error over bound against the step, with the line that a pass stays under.
Plot ratio_picture(const Decision& decision);

}  // namespace sgdref
