// A precision study's results for people: two tables, and the page that holds them.
#pragma once

#include "sgdref/experiments/study_summary.hpp"
#include "sgdref/report/page.hpp"

namespace sgdref {

Grid outcome_table(const StudySummary& summary);
Grid path_table(const StudySummary& summary);
Report study_page(const StudySummary& summary);

}  // namespace sgdref
