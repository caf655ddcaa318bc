// The statistics of a precision study: from each precision's trials to the figures that are reported.
#pragma once

#include "sgdref/experiments/precision_study.hpp"

namespace sgdref {

struct OutcomeSummary {
  std::string name;
  std::string word;  // same, unclear or differs; empty for the exact runs
  std::vector<Trial> trials;
  Range final_overlap;
  Range hitting_time;
  std::vector<double> overlaps;  // the median over seeds, at the digit steps
  std::string events;            // breakdowns and stalls, in words
};

struct PathSummary {
  std::size_t parted = 0;  // in so many seeds
  double parts_at = 0;     // this and the next are medians
  double growth = 0;
  double distance = 0;  // the largest from the manifold
  double lost = 0;      // the mean share of lost updates
  std::vector<double> correct_digits;
};

struct PrecisionSummary {
  OutcomeSummary outcome;
  PathSummary path;
  Comparison paired;
};

struct SearchSummary {
  std::string rounding;
  FewestBits bits;
  std::vector<Range> final_overlaps;  // of each width that was tried
};

struct StudySummary {
  Case c;
  StudyOptions options;
  std::optional<Format> search_accumulator;
  OutcomeSummary exact;
  std::vector<PrecisionSummary> precisions;
  std::vector<SearchSummary> searches;  // rounding to nearest, and stochastically
  std::vector<double> digit_steps;
  double exact_until = 0;
  std::uint64_t grid = 1;
  bool complete = false;  // the search is done, or was not asked for
};

StudySummary summarise(const Case& c, const StudyOptions& options, const PrecisionStudy& study,
                       const std::vector<Comparison>& comparisons);
SearchSummary summarise(Rounding rounding, FewestBits bits);

}  // namespace sgdref
