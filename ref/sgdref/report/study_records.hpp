// A precision study's results for programs: study.json and results.csv.
#pragma once

#include "sgdref/experiments/study_summary.hpp"
#include "sgdref/report/page.hpp"

namespace sgdref {

Json study_json(const StudySummary& summary);

// One row for each precision and seed.
Grid each_trial(const StudySummary& summary);

}  // namespace sgdref
