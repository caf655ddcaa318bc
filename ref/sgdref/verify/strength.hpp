// What a pass is worth: mistakes are made on purpose, from the candidate's own states, to see whether the rule
// notices.
#pragma once

#include "sgdref/verify/probes.hpp"

namespace sgdref {

// Whether a program that leaves the state as it is would fail.
bool catches_frozen(const Program& right, const Probes& probes);

// The ids of the known mistakes that would pass on every probe. `drifts` says that the norm of a run that never
// normalises would have grown past its bound by the end, which no single step shows.
std::vector<std::string> blind_spots(const Program& right, const Probes& probes, bool drifts);

// The least relative error of the step size, up or down, that the first probe would show; within a tenth.
std::optional<double> smallest_step_error(const Program& right, const Probes& probes);

}  // namespace sgdref
