// `--law` for a log of M and Q, of M alone, or of the loss alone. docs/matrices.md summarises the method.
#pragma once

#include "sgdref/verify/law.hpp"

namespace sgdref {

// Whether the case or the log is beyond the test of one overlap.
bool needs_matrix_law(const Case& c, const SavedArrays& saved);

// With `runs_first` the axis of runs is the first, and else it follows that of the steps, if there is one.
Verdict judge_by_matrix_law(const Case& c, SavedArrays saved, bool runs_first, const LawOptions& options,
                            const Progress& progress);

}  // namespace sgdref
