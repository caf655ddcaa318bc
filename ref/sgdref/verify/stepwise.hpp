// The rule, applied to every step that a log has both ends of. It streams, on several threads.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/verify/probes.hpp"
#include "sgdref/verify/verdict.hpp"

namespace sgdref {

// `start_known` is false where nothing says what row 0 should be.
Verdict judge_steps(const Program& right, Transitions transitions, bool start_known, bool keep_ratios,
                    std::size_t threads, const Progress& progress);

}  // namespace sgdref
