// Roundings that are a part of the program: the scaled factors of FP8, and the one narrow part of a study. Each is
// an operation of its own, so the rest of the step runs in plain float, and the judge sees where it happens.
#pragma once

#include "sgdref/program/value.hpp"
#include "sgdref/scalar/emulated.hpp"

namespace sgdref {

// a, rounded to the format of a part.
Value narrowed(const Value& a, const Narrowing& narrowing);

// The same results, from a recording in which the model's factors, activations or gradients are narrowed.
Values with_narrow_model(const Values& results, const Narrowing& narrowing);

// Libraries hold the largest entry to this, so that an array of zeros has a scale.
inline constexpr double least_largest_entry = 1e-12;

// The operation `narrow`, on numbers that float holds. With the scale s = (the format's largest number)/max|a|,
// each entry becomes round(a·s)/s, where the scale, the product and the quotient are rounded to float.
void narrow_entries(const Narrowing& narrowing, std::uint64_t t, Matrix<double>& A);

}  // namespace sgdref
