// Why a run failed: the conventions and mistakes under which its steps are right.
#pragma once

#include "sgdref/verify/probes.hpp"
#include "sgdref/verify/verdict.hpp"

namespace sgdref {

// The first probe is the first bad step.
std::vector<Diagnosis> diagnose(const Program& right, const Probes& probes);

// Why row 0 is not the start.
Diagnosis diagnose_start(const Program& right, const Matrix<double>& start, const State& row);

}  // namespace sgdref
