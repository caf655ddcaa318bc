// Checkpoints or overlaps on our inputs. With steps missing the rule cannot be applied, so the log is compared with
// the exact path, within the spread of runs whose rounding is perturbed. docs/logs.md gives the method.
#pragma once

#include "sgdref/io/log.hpp"
#include "sgdref/judge/verdict.hpp"
#include "sgdref/run/run.hpp"

namespace sgdref {

// A log's first rows, as many as memory allows, with the width of the envelope at each.
struct Envelope {
  Log log;
  std::vector<Matrix<Quad>> rows;
  std::vector<double> widths;
  std::vector<double> ratios;      // of the distance from the exact path to the width
  bool holds_the_failure = false;  // the last of these rows is outside it
};

// Judges kept.log, and fills in the rest. The claim gets the start that the log was found to have.
Verdict judge_by_envelope(Claim& right, Envelope& kept, const Progress& progress);

// The claim's program in a precision so much wider than its own that it stands for the exact path.
std::unique_ptr<Path> centre_path(const Claim& claim);

// A state as the log would hold it: itself, or its overlaps.
Matrix<Quad> as_logged(const Claim& claim, const Log& log, const State& state);

}  // namespace sgdref
