// When a narrower format is to blame: where the log's values show it, or where its errors behave like that format's
// rounding and not like a formula.
#pragma once

#include "sgdref/diagnosis/failed_steps.hpp"
#include "sgdref/diagnosis/move_differences.hpp"

namespace sgdref {

// The states have fewer significant bits than the claim's format.
std::optional<Edit> stored_precision(const Claim& right, Transitions& transitions, std::uint64_t first_bad);

// The widest narrower precision under which the whole log passes, if its errors are like that precision's.
std::optional<Edit> rounding_precision(const Claim& right, StepTestbed& testbed, Transitions& transitions,
                                       const Measurements& measured);

// From the finest to the coarsest.
std::vector<Edit> narrower_precisions(const Claim& right);
// Whether a log's errors go with those of our own run in a narrower precision. Both round the same weights and
// inputs alike, and a wrong formula knows nothing of those roundings.
bool shares_rounding(const Matrix<double>& theirs, const Matrix<double>& ours);

}  // namespace sgdref
