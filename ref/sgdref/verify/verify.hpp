// A verdict with its explanation: why a log failed, or what its pass is worth.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/io/log.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

// The outcome is that of `decide` (judge/decide.hpp). Nothing in this folder can turn it into a pass or a fail.
Verdict verify(const Problem& problem, const Log& log, const VerifyOptions& options = {},
               const Progress& progress = {});

// The same for a log that can be read in several ways. Without `explain` it gives the outcome alone.
Verdict verify_among(const Problem& given, const std::vector<Log>& readings, const VerifyOptions& options,
                     const Progress& progress, bool explain = true);

// Makes a pass undecided unless it would have shown that relative error of the step.
void require_sight(double must_see, Verdict& verdict);

}  // namespace sgdref
