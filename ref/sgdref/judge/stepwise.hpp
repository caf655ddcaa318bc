// The rule, applied to every step that a log has both ends of. It streams, on several threads.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/judge/transitions.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

// What the scan of a log leaves for those who explain its verdict. Steps are given by their transitions' indices.
struct StepEvidence {
  Transitions transitions;
  // Set by a caller who asks only for the first bad step. What follows then covers only part of the log.
  bool stop_at_failure = false;
  std::optional<std::uint64_t> first_bad;
  std::optional<std::uint64_t> first_unjudged;
  std::uint64_t last_bad = 0;
  std::uint64_t bad = 0;          // how many steps break their bound
  std::uint64_t misdirected = 0;  // and how many of those in more than the state's length or basis
  // The worst ratio and its step t, in each of up to 256 equal parts of the log.
  std::vector<std::pair<double, std::uint64_t>> worst;
  // Where every step is within its bound: those with the finest bounds, the longest ones, and a few more.
  std::vector<std::uint64_t> telling;
  bool lengths_add_up = false;  // Σ‖U‖²/2 is over twice the tolerance of the norm
};

// Judges evidence.transitions, and fills in the rest.
Verdict judge_steps(const Claim& claim, StepEvidence& evidence, const VerifyOptions& options,
                    const Progress& progress);

}  // namespace sgdref
