// Sentences and pictures on how a failed log's steps differ from ours. Each reports a measurement, so it is true
// whatever the cause.
#pragma once

#include "sgdref/diagnosis/move_differences.hpp"
#include "sgdref/judge/stepwise.hpp"

namespace sgdref {

void observe(const Claim& claim, StepEvidence& evidence, const Measurements& measured,
             const std::vector<std::optional<std::uint64_t>>& followed, Verdict& verdict);

// Error over bound against the step, with the line that a pass stays under.
Plot ratio_picture(const std::vector<std::pair<double, std::uint64_t>>& worst, const std::string& bound);

}  // namespace sgdref
