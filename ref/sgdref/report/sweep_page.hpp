// A sweep's results for people.
#pragma once

#include "sgdref/experiments/sweep_summary.hpp"
#include "sgdref/report/page.hpp"

namespace sgdref {

inline constexpr const char* sweep_page_title = "sgdref sweep";
inline constexpr const char* earlier_meaning_note =
    "This sweep was begun by an earlier sgdref, and keeps the meaning that it was made with: the overlap is x·θ "
    "even "
    "for free weights, and runs need not end recovered at its best value. A new folder gets today's meaning.";

// The best value and the slopes, a sentence on each line.
std::string sweep_answer(const SweepSummary& summary);
std::string sweep_method(const SweepSummary& summary);
Grid sweep_table(const SweepSummary& summary);
Report sweep_page(const SweepSummary& summary);

}  // namespace sgdref
