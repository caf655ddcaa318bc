// Why a run failed: what its steps show, and the edits under which the whole log passes.
#pragma once

#include "sgdref/diagnosis/search.hpp"
#include "sgdref/judge/decide.hpp"

namespace sgdref {

// For a decision that the rule has failed. It fills in `observed` and the pictures, and returns the explanations.
std::vector<Explanation> diagnose(const Claim& right, const Problem& problem, Decision& decision,
                                  const Progress& progress);
// The same for one that the envelope has failed.
std::vector<Explanation> diagnose_envelope(const Claim& right, Envelope& envelope, Verdict& verdict,
                                           const Progress& progress);

// The part of `diagnose` for a step that is not built in, or not logged as states alone.
std::vector<Explanation> diagnose_formulas(Claim right, StepEvidence& evidence, Verdict& verdict,
                                           const Progress& progress);
// The steps at which the log stands quite still are skipped, as a loss scaler skips one whose gradient overflows.
std::vector<Edit> seen_skips(const Claim& right, Transitions& transitions, std::uint64_t first_bad);

}  // namespace sgdref
