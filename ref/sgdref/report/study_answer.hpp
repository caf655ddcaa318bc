// A precision study's answer, in a few sentences.
#pragma once

#include "sgdref/experiments/study_summary.hpp"

namespace sgdref {

// Which of the formats that were asked will do, and why not; then the fewest bits; then what weakens both.
std::string answer(const StudySummary& summary);

}  // namespace sgdref
