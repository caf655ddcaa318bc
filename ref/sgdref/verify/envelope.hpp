// Checkpoints or overlaps on our inputs. With steps missing the rule cannot be applied, so the log is compared with
// the exact path, within the spread of runs whose rounding is perturbed. docs/logs.md gives the method and its
// record.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/io/log.hpp"
#include "sgdref/verify/verdict.hpp"

namespace sgdref {

Verdict judge_by_envelope(Program right, Log log, const Progress& progress);

}  // namespace sgdref
