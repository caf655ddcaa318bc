// The arrays beside a log that follow from its states: the overlaps, Q = XᵀX and the norm. Each must be what it is
// said to be, within the rounding of the sums that make it.
#pragma once

#include "sgdref/io/log.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

// The precision in which an array beside the log may have been computed: the run's, or its own type's if that is
// narrower. It is double at most.
Precision precision_beside(const Precision& run, const Array& array);

struct Expected {
  Matrix<double> value;
  Matrix<double> bound;  // of each entry
};

// What the companion holds at a state whose column j is within slack[j] of that of X.
Expected expected_of(const Claim& claim, const Companion& companion, const Matrix<double>& X,
                     const std::vector<double>& slack);

// The worst entry of a companion's row. Entries that were not logged do not count, and NaN fails.
Finding compare(const Matrix<double>& logged, const Expected& expected, const Printing& printing);

// Marks the verdict as failed at step t, by that entry of the companion.
void fail_by_companion(Verdict& verdict, const Companion& companion, std::uint64_t t, const Finding& finding,
                       std::string_view reference);

// Holds the companions of a log of states to those states. The verdict fails if it has not, and they do not follow
// under any reading. The envelope judges those of a log of overlaps.
void judge_companions(const Problem& problem, const std::vector<Log>& readings, const VerifyOptions& options,
                      Verdict& verdict);

}  // namespace sgdref
