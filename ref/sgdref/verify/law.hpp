// Overlaps from the user's own generator, tested against the exact chain's law. docs/logs.md gives the method.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/io/log.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

struct LawOptions {
  StepOptions steps;
  double false_alarm_rate = 1e-3;  // a right program fails with at most this probability
  VerifyOptions common;
};

// The overlaps are (K + 1,) for one run or (K + 1, R) for R runs, and may come with their steps.
Verdict judge_by_law(Case c, SavedArrays saved, const LawOptions& options, const Progress& progress);

}  // namespace sgdref
