// Rows of a log of overlaps that the chain would hardly ever make. The test of the law pools all ranks, so it does
// not feel one run that stands still, or one row that was never written. No exact rate is known for the tests here,
// so they withhold a pass and fail nothing.
#pragma once

#include "sgdref/judge/rank_test.hpp"

namespace sgdref {

// The run and the steps, in words.
std::optional<std::string> stray_rows(const Case& c, const OverlapLog& log);

}  // namespace sgdref
