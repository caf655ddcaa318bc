// The test that the runs of a log of overlaps are independent.
//
// As in rank_test.hpp, each logged move is ranked among 15 of the chain's. Its score is (below − above)/15. If the
// runs are independent and have the chain's law, a score has the mean 0 whatever came before it and whatever the
// other runs did, and it is sub-Gaussian with the variance of a uniform rank. So sums of products of the scores of
// different runs have exact tail bounds, at any size of log.
#pragma once

#include "sgdref/judge/rank_test.hpp"

namespace sgdref {

struct Dependence {
  double ratio = 0;  // of the statistic to its threshold
  std::string runs;  // which show it, in words
};

// Independent runs of c's chain have a ratio above 1 with at most the probability `rate`.
Dependence dependence_of(const Case& c, const OverlapLog& log, double rate, const Progress& progress);

// Two runs that move and have the same values in every row, where chance would hardly give that.
std::optional<std::pair<std::size_t, std::size_t>> repeated_run(const OverlapLog& log, double rate);

}  // namespace sgdref
