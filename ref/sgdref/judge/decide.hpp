// Pass, fail or undecided, by the strongest evidence that a log allows. It knows nothing of mistakes.
#pragma once

#include "sgdref/judge/envelope.hpp"
#include "sgdref/judge/stepwise.hpp"

namespace sgdref {

// A verdict without its explanation, and what it rests on. It refers to the problem.
struct Decision {
  Claim claim;
  Verdict verdict;
  std::optional<StepEvidence> steps;
  std::optional<Envelope> envelope;
  bool start_known = false;          // something says what row 0 should be
  std::optional<State> wrong_start;  // row 0, where it is finite and not the start
};

// The declared one, or else that of the log's type. One that the log cannot hold is refused.
Precision precision_of(const Log& log, const VerifyOptions& options);

Decision decide(const Problem& problem, Log log, const VerifyOptions& options, const Progress& progress);

}  // namespace sgdref
