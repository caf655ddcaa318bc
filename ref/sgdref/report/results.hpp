// What is shown of a run, a verdict, a sweep and a precision study.
#pragma once

#include "sgdref/experiments/overlap_paths.hpp"
#include "sgdref/experiments/study.hpp"
#include "sgdref/experiments/sweep.hpp"
#include "sgdref/judge/verdict.hpp"
#include "sgdref/report/page.hpp"
#include "sgdref/theory/limit.hpp"

namespace sgdref {

// `overlaps[k]` is m or M at `steps[k]`, and the first is the start.
Plot overlap_plot(const Case& c, const std::vector<double>& steps, const std::vector<Matrix<double>>& overlaps);

// Each with the name of its file. The limit may be empty.
std::vector<std::pair<std::string, Plot>> paths_figures(const Case& c, const OverlapPaths& paths,
                                                        const std::vector<double>& losses, const Limit& limit);

// A verdict's page is made from JSON, so that Python can keep that and draw the page only when it is shown.
std::string page_content(const Verdict& verdict, const Case& c);
std::string verdict_page(const std::string& content);

// Refuses a path whose folder does not exist, or that holds anything but an earlier page of this kind.
void require_page_path(const fs::path& path);
// Writes the page of that content, if the same holds at that moment.
void write_page(const fs::path& path, const std::string& content);

inline constexpr const char* sweep_page_title = "sgdref sweep";
inline constexpr const char* earlier_meaning_note =
    "This sweep was begun by an earlier sgdref, and keeps the meaning that it was made with: the overlap is x·θ "
    "even for free weights, and runs need not end recovered at its best value. A new folder gets today's meaning.";

// The best value and the slopes, a sentence on each line.
std::string sweep_answer(const SweepSummary& sweep);
std::string sweep_method(const SweepSummary& sweep);
Grid sweep_table(const SweepSummary& sweep);
Report sweep_page(const SweepSummary& sweep);

// Which of the formats that were asked will do, and why not; then the fewest bits; then what weakens both.
std::string study_answer(const Study& study);
Grid outcome_table(const Study& study);
Grid path_table(const Study& study);
Grid parts_table(const Study& study);
Report study_page(const Study& study);
Json study_json(const Study& study);
// One row for each precision and seed.
Grid each_trial(const Study& study);

}  // namespace sgdref
