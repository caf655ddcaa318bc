// Why a run failed: what its steps show, and the edits under which the whole log passes.
#pragma once

#include "sgdref/diagnosis/search.hpp"
#include "sgdref/judge/decide.hpp"

namespace sgdref {

// For a decision that the rule has failed. It fills in `observed` and the pictures, and returns the explanations.
std::vector<Explanation> diagnose(const Claim& right, const Problem& problem, Decision& decision,
                                  const Progress& progress);

}  // namespace sgdref
