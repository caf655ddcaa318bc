// The diagnosis and the blind spots of a log that was judged by the envelope.
#pragma once

#include "sgdref/diagnosis/search.hpp"
#include "sgdref/judge/envelope.hpp"

namespace sgdref {

// For a fail. It fills in `observed` and the pictures, and returns the explanations.
std::vector<Explanation> diagnose_envelope(const Claim& right, Envelope& envelope, Verdict& verdict,
                                           const Progress& progress);

// For any other verdict: `blind_to` and `smallest_step_error`.
void weigh_envelope(const Claim& right, const Envelope& envelope, Verdict& verdict);

// The worst ratio and its step, in each of up to 256 equal parts of the rows.
std::vector<std::pair<double, std::uint64_t>> worst_ratios(const Envelope& envelope);

}  // namespace sgdref
