// Functions that libraries compute as wholes, each with its own formula and its own backward pass. Their gradients
// are written out here, with the allowances for those other forms. Each works down the columns of its argument.
#pragma once

#include "sgdref/program/value.hpp"

namespace sgdref::layers {

Value softmax(const Value& z);
Value log_softmax(const Value& z);
Value logsumexp(const Value& z);
// −log softmax(z) at the class in which `one_hot` has its 1.
Value cross_entropy(const Value& z, const Value& one_hot);
// (x − mean)/√(variance + ε).
Value layer_norm(const Value& x, const Value& epsilon);

// Entry by entry.
Value gelu(const Value& s);
// Two lines that meet at 0, with these slopes. At the kink the slope is 0.
Value hinge(const Value& s, double left, double right);

// Muon's iteration X ← aX + (bA + cA²)X with A = XXᵀ, on the side on which A is smaller.
Value newton_schulz(Value X, std::size_t steps, const std::array<Value, 3>& abc, bool in_bfloat16);

}  // namespace sgdref::layers
