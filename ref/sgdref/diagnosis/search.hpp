// The search for edits under which a failed log passes.
//
// It adds one edit at a time, fits the parameters and the step's scale, and goes on from the combination that
// leaves the least of the log unexplained for its complexity. Mistakes mostly differ in size, so mending the
// largest lets the next one show. What is small enough for rounding goes to the judge, and only the judge names it.
#pragma once

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/failed_log.hpp"

namespace sgdref {

// Edits that together make the whole log pass, and of which none can be left out.
using Explanation = std::vector<Edit>;

// The simplest explanations that it finds, each with other ids. `evident` edits are where it starts, and `hints`
// are further ones that the log itself suggests. An explanation has up to three edits, besides a scale and the
// evident.
std::vector<Explanation> search(const Claim& right, Testbed& testbed, const std::vector<Edit>& evident,
                                const std::vector<Edit>& hints);

}  // namespace sgdref
