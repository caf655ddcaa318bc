// Gradients and buffers that a log has beside its states. Each cuts the chain: it is judged from the logged values
// before it, and what follows is judged from it.
#pragma once

#include "sgdref/io/log.hpp"
#include "sgdref/judge/judge.hpp"

namespace sgdref {

// Tells the claim which they are. A name that the step does not have is refused.
void take_logged_values(const Log& log, Claim& claim);

// The claim's training, with one more stage. That keeps each exact gradient as the buffer "x.exact", and goes on
// with the variable "x.grad" where the log has it.
// Where it has them all, one part of the step can be taken alone.
Training with_cut_at_gradients(const Claim& claim, Finding::Part only = Finding::Part::unknown);

// For a claim whose stages have changed.
void note_known_buffers(Claim& claim);

Matrix<double> bounds_of_entries(const Planes& exact);

// Each logged entry within its bound of the exact one. The finding's `entry` is counted down the columns.
Finding test_logged(const Matrix<double>& logged, const Planes& exact);

}  // namespace sgdref
